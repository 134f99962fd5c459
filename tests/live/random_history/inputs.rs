//! A warehouse with every kind of table, and its input as it changes.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{Days, NaiveDate};
use fastrand::Rng;

use crate::harness::Warehouse;

/// Close to the end of a week and of a month.
const FIRST_DAY: NaiveDate = NaiveDate::from_ymd_opt(2024, 1, 27).unwrap();
const LATE_DAYS: usize = 2;

pub fn date(day: usize) -> String {
    (FIRST_DAY + Days::new(day as u64)).to_string()
}

#[derive(Clone, Copy, Debug)]
pub struct Design {
    pub strategy: &'static str,
    pub partition: &'static str,
    pub missing: &'static str,
    /// Changes with delete marks, or else snapshots.
    pub marks: bool,
    /// Whether the trees have columns of type 1 and 3.
    pub mixes: bool,
    /// Whether there is a fact of changes.
    pub corrects: bool,
}

impl Design {
    pub fn file(self) -> String {
        let Self { strategy, partition, missing, .. } = self;
        let mode = if self.marks { ", mode = 'changes', operation = 'op'" } else { "" };
        let (owner, plot) = if self.mixes { (1, 3) } else { (2, 2) };
        let fact = |name: &str, source: &str, missing: &str| {
            format!(
                "[fact.{name}]
                 source = {{ {source}, max_rejects = '100%' }}
                 date = 'on_day'
                 key = ['id']
                 partition = '{partition}'
                 indexes = [['amount']]
                 [fact.{name}.columns]
                 on_day = 'date'
                 id = 'int'
                 tree_sk = {{ lookup = 'dim_tree', on = ['tree'], missing = '{missing}' }}
                 shop_sk = {{ lookup = 'dim_shop', on = ['shop'], missing = '{missing}' }}
                 amount = 'int'
                 [aggregate.{name}_day]
                 from = '{name}'
                 group_by = ['tree_sk', 'shop_sk']
                 measures = {{ total = 'sum(amount)', known = 'count(amount)', low = 'min(amount)', high = 'max(amount)', mean = 'avg(amount)' }}
                 [aggregate.{name}_month]
                 from = '{name}_day'
                 period = 'month'
                 group_by = ['tree_sk.name']
                 measures = {{ total = 'sum(total)', known = 'sum(known)', low = 'min(low)', high = 'max(high)', mean = 'avg(mean)' }}\n"
            )
        };
        let changes = format!(
            "path = 'pay/{{date}}_*.csv', mode = 'changes', operation = 'op', late_days = {LATE_DAYS}"
        );
        // A rejected insert would leave later marks without their row.
        let pay = fact("pay", &changes, if missing == "reject" { "unknown" } else { missing })
            + "[aggregate.pay_shop]
               from = 'pay'
               group_by = ['shop_sk']
               measures = { total = 'sum(amount)', payments = 'count(*)', low = 'min(amount)' }\n";
        format!(
            "[warehouse]
             strategy = '{strategy}'
             [dimension.dim_tree]
             source = {{ path = 'trees/{{date}}.csv', max_rejects = '100%'{mode} }}
             key = ['id']
             surrogate_key = 'tree_sk'
             scd = 2
             columns = {{ id = 'int', name = 'varchar(3)', owner = {{ type = 'int', scd = {owner} }}, plot = {{ type = 'int', scd = {plot} }} }}
             [dimension.dim_shop]
             source = {{ path = 'shops/{{date}}.csv', max_rejects = '100%'{mode} }}
             key = ['id']
             surrogate_key = 'shop_sk'
             scd = 1
             columns = {{ id = 'int', region = {{ type = 'int', scd = {} }} }}
             {}{}{}
             [aggregate.sale_year]
             from = 'sale_month'
             period = 'year'
             measures = {{ total = 'sum(total)', known = 'count(amount)', low = 'min(low)', high = 'max(high)', mean = 'avg(amount)' }}
             [aggregate.sale_region]
             from = 'sale'
             period = 'week'
             group_by = ['shop_sk.region', 'tree_sk.owner']
             measures = {{ total = 'sum(amount)', known = 'count(amount)', low = 'min(amount)', high = 'max(amount)', mean = 'avg(amount)' }}
             [aggregate.sale_trees]
             from = 'sale'
             period = 'quarter'
             measures = {{ trees = 'count(distinct tree_sk)' }}",
            if self.mixes { 3 } else { 1 },
            fact("sale", "path = 'sales/{date}.csv'", missing),
            fact("stock", "path = 'stock.csv'", missing),
            if self.corrects { &pay } else { "" },
        )
    }

    pub fn facts(self) -> &'static [&'static str] {
        if self.corrects { &["sale", "stock", "pay"] } else { &["sale", "stock"] }
    }
}

/// A fact's row, without its day and its id.
#[derive(Clone, Copy, Debug)]
struct Row {
    tree: u8,
    shop: u8,
    amount: Option<i8>,
}

type Rows = BTreeMap<u8, Row>;

#[derive(Clone, Debug, Default)]
struct Day {
    trees: String,
    shops: String,
    sales: Rows,
    stock: Rows,
    /// Each file's changes: the mark, the day, the id and the row.
    pay: Vec<Vec<(char, usize, u8, Row)>>,
}

#[derive(Clone, Debug)]
pub struct Inputs {
    design: Design,
    days: Vec<Day>,
}

impl Inputs {
    pub fn new(design: Design) -> Self {
        Self { design, days: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.days.len()
    }

    pub fn add_day(&mut self, rng: &mut Rng) {
        self.days.push(Day::default());
        let day = self.len() - 1;
        self.change_members(rng, day);
        self.change_sales(rng, day);
        self.change_stock(rng, day);
        self.add_changes(rng, day);
    }

    /// Few members and few values, so that changes, returns and repeats all happen often.
    pub fn change_members(&mut self, rng: &mut Rng, day: usize) {
        let marks = self.design.marks;
        let mut file = |header: &str, values: fn(&mut Rng) -> String| {
            let ids = (1..=6).filter_map(|id| {
                let mark = rng.choice(if marks { ["I", "I", "I", "U", "D"] } else { ["I"; 5] }).unwrap();
                (id == 1 || rng.u8(..5) < 3).then(|| format!("{id},{},{mark}\n", values(rng)))
            });
            format!("id,{header},op\n{}", ids.collect::<String>())
        };
        self.days[day].trees = file("name,owner,plot", |rng| {
            format!(
                "{},{},{}",
                rng.choice(["oak", "oak", "oak", "elm", ""]).unwrap(),
                rng.u8(..3) / 2,
                rng.u8(..3)
            )
        });
        self.days[day].shops = file("region", |rng| rng.u8(..3).to_string());
    }

    fn row(rng: &mut Rng) -> Row {
        Row { tree: rng.u8(1..=7), shop: rng.u8(1..=7), amount: (rng.u8(..5) > 0).then(|| rng.i8(..)) }
    }

    /// A placeholder stays when an old day no longer names its member, so where members are inferred none is dropped.
    fn change_rows(&self, rng: &mut Rng, old: &Rows) -> Rows {
        let mut rows = Rows::new();
        for id in 1..=5 {
            let new = Self::row(rng);
            let row = match old.get(&id) {
                Some(old) if self.design.missing == "infer" => Some(Row { amount: new.amount, ..*old }),
                old => [old.copied(), Some(new), (id == 1).then_some(new)][rng.usize(..3)],
            };
            rows.extend(row.or((id == 1).then_some(new)).map(|row| (id, row)));
        }
        rows
    }

    pub fn change_sales(&mut self, rng: &mut Rng, day: usize) {
        self.days[day].sales = self.change_rows(rng, &self.days[day].sales);
    }

    pub fn change_stock(&mut self, rng: &mut Rng, day: usize) {
        self.days[day].stock = self.change_rows(rng, &self.days[day].stock);
    }

    /// A file for an earlier day than the last deletes nothing, so that the marks of later files still find their rows.
    pub fn add_changes(&mut self, rng: &mut Rng, day: usize) {
        let mut live = BTreeSet::new();
        for (mark, day, id, _) in self.days[..=day].iter().flat_map(|day| day.pay.iter().flatten()) {
            _ = if *mark == 'D' { live.remove(&(*day, *id)) } else { live.insert((*day, *id)) };
        }
        let (is_last, mut file) = (day + 1 == self.len(), Vec::new());
        for key in (day.saturating_sub(LATE_DAYS)..=day).flat_map(|day| (1..=3).map(move |id| (day, id))) {
            let marks = if !live.contains(&key) {
                "I"
            } else if is_last {
                "IUD"
            } else {
                "IU"
            };
            let mark = char::from(marks.as_bytes()[rng.usize(..marks.len())]);
            file.extend(rng.bool().then(|| (mark, key.0, key.1, Self::row(rng))));
        }
        self.days[day].pay.push(file);
    }

    pub fn write(&self, w: &Warehouse) {
        for folder in ["trees", "shops", "sales", "pay"] {
            _ = std::fs::remove_dir_all(w.path(folder));
        }
        let line = |mark: char, day: usize, id: u8, Row { tree, shop, amount }: Row| {
            let amount = amount.map_or(String::new(), |amount| amount.to_string());
            format!("{},{id},{tree},{shop},{amount},{mark}\n", date(day))
        };
        let lines =
            |day, rows: &Rows| rows.iter().map(|(id, row)| line('I', day, *id, *row)).collect::<String>();
        let write =
            |name: String, rows: String| w.write(&name, &format!("on_day,id,tree,shop,amount,op\n{rows}"));
        for (number, day) in self.days.iter().enumerate() {
            w.write(&format!("trees/{}.csv", date(number)), &day.trees);
            w.write(&format!("shops/{}.csv", date(number)), &day.shops);
            write(format!("sales/{}.csv", date(number)), lines(number, &day.sales));
            for (part, file) in day.pay.iter().enumerate() {
                let rows = file.iter().map(|&(mark, day, id, row)| line(mark, day, id, row));
                write(format!("pay/{}_{part}.csv", date(number)), rows.collect());
            }
        }
        write(
            "stock.csv".into(),
            self.days.iter().enumerate().map(|(number, day)| lines(number, &day.stock)).collect(),
        );
    }
}
