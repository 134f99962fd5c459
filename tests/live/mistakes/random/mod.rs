//! Seeded sequences of ordinary work and of operators' mistakes. After each command the tables equal the model's, or the
//! command was refused and changed nothing. A range that is refused keeps the days before the one that stopped it.
//!
//! `FLATLOAD_TEST_SEEDS=N` tries N seeds.

mod model;

use fastrand::Rng;

use self::model::{Day, HEADER, Tables, date, lines, random_rows, write_input};
use crate::harness::*;

/// Each is done twice, in the order of the seed.
const DEEDS: [fn(&mut Operator); 15] = [
    |operator| operator.loads_the_next_day(),
    |operator| operator.loads_the_next_day(),
    |operator| operator.runs_a_wrong_range(),
    |operator| operator.edits_a_formula(),
    |operator| operator.edits_the_time_zone(),
    |operator| operator.leaves_the_aggregate_out(),
    |operator| operator.corrects_a_snapshot(),
    |operator| operator.corrects_a_snapshot(),
    |operator| operator.gets_a_late_file(),
    |operator| operator.loses_a_file(),
    |operator| operator.loses_a_day_of_stock(),
    |operator| operator.gets_a_resend(),
    |operator| operator.gets_a_cut_file(),
    |operator| operator.gets_a_cut_snapshot(),
    |operator| operator.rolls_back(),
];

#[test]
fn no_mistake_leaves_a_wrong_row() {
    let seeds = std::env::var("FLATLOAD_TEST_SEEDS").map_or(2, |count| count.parse().unwrap());
    for seed in 1..=seeds {
        on_each(in_turn(&servers(), seed as usize), |server| {
            let w = &Warehouse::new(server, &file(BOTH, 1));
            w.init();
            let mut operator = Operator::new(w, seed);
            let mut deeds = [DEEDS, DEEDS].concat();
            operator.rng.shuffle(&mut deeds);
            for deed in deeds {
                deed(&mut operator);
            }
            assert!(operator.refusals > 5 && operator.successes > 5, "seed {seed} tried too little");
        });
    }
}

/// The tables of a warehouse file, beside the dimension that all of them share.
type Declared = &'static [&'static str];

const SALES: Declared = &["sale", "stock", "sale_day"];
const BARE_SALES: Declared = &["sale", "stock"];
const PAYMENTS: Declared = &["pay"];
const BOTH: Declared = &["sale", "stock", "pay", "sale_day"];

fn file(declared: Declared, factor: i64) -> String {
    let fact = |name: &str, path: &str, factor: i64| {
        format!(
            "[fact.{name}]
             source = {{ path = '{path}' }}
             date = 'on_day'
             [fact.{name}.columns]
             on_day = 'date'
             id = 'int'
             tree_sk = {{ lookup = 'dim_tree', on = ['tree'] }}
             gross = 'int'
             amount = {{ type = 'int', value = 'gross * {factor}' }}\n"
        )
    };
    let tables = declared.iter().map(|&table| match table {
        "sale" => fact(table, "sales/{date}_*.csv", factor),
        "stock" => fact(table, "stock.csv", 1),
        "pay" => fact(table, "pay/{date}.csv", 1),
        _ => "[aggregate.sale_day]\nfrom = 'sale'\nmeasures = { revenue = 'sum(amount)' }\n".into(),
    });
    let dimension = STAR.only_dimension();
    format!("[warehouse]\ntimezone = '${{ZONE:-UTC}}'\n{dimension}{}", tables.collect::<String>())
}

struct Operator<'a> {
    w: &'a Warehouse,
    rng: Rng,
    /// The days whose input has come.
    days: Vec<Day>,
    factor: i64,
    tables: Tables,
    /// What undoing the last command would give, if that can be undone.
    before_last: Option<(Tables, Vec<Day>)>,
    /// The input as the tables have it.
    accepted: Vec<Day>,
    refusals: u32,
    successes: u32,
}

impl<'a> Operator<'a> {
    fn new(w: &'a Warehouse, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let days = vec![Day::random(&mut rng), Day::random(&mut rng)];
        let accepted = days.clone();
        let tables = Tables::default();
        let mut operator =
            Self { w, rng, days, factor: 1, tables, before_last: None, accepted, refusals: 0, successes: 0 };
        write_input(w, &operator.days);
        assert!(operator.runs(BOTH, 0, 1, ""));
        operator.loads_the_next_day();
        operator
    }

    /// `steps` are the tables after each day of the command. Returns whether it succeeded.
    fn types(&mut self, declared: Declared, command: &str, steps: Vec<Tables>) -> bool {
        // Shown with a failure.
        println!("{}: {command} for {declared:?}", self.w.server);
        self.w.write("flatload.toml", &file(declared, self.factor));
        let outcome = self.w.flatload(&command.split_whitespace().collect::<Vec<_>>());
        let has_succeeded = outcome.code == Some(0);
        assert!(has_succeeded || matches!(outcome.code, Some(2 | 3)), "{outcome}");
        let mut allowed = [vec![self.tables.clone()], steps].concat();
        let last = allowed.pop().unwrap();
        if has_succeeded || allowed.is_empty() {
            allowed = vec![last];
        }
        let found = Tables::read(self.w);
        let Some(now) = allowed.iter().find(|tables| tables.rows() == found) else {
            let expected = allowed[0].rows();
            let wrong: Vec<_> = found.iter().filter(|row| !expected.contains(row)).collect();
            let lost: Vec<_> = expected.iter().filter(|row| !found.contains(row)).collect();
            panic!("wrong: {wrong:?}\nlost: {lost:?}\n{outcome}");
        };
        let before = std::mem::replace(&mut self.tables, now.clone());
        let can_be_undone = command.starts_with("run") && (has_succeeded || before.rows() != found);
        self.before_last = can_be_undone.then(|| (before, self.accepted.clone()));
        *if has_succeeded { &mut self.successes } else { &mut self.refusals } += 1;
        self.check_aggregate();
        // Damaged files are mended, and a correction that was refused is given up.
        if has_succeeded {
            self.accepted = self.days.clone();
        }
        self.days = self.accepted.clone();
        write_input(self.w, &self.days);
        has_succeeded
    }

    fn check_aggregate(&self) {
        let complete = "flatload_days where table_name = 'sale_day' and status = 'complete'";
        for row in self.w.rows(&format!(
            "select business_day, (select revenue from sale_day where on_day = business_day) from {complete}"
        )) {
            let day = (0..self.days.len()).find(|day| row.starts_with(&date(*day))).unwrap();
            assert_eq!(row, format!("{}|{}", date(day), self.tables.revenue(day)));
        }
    }

    fn loading(
        &self,
        declared: Declared,
        days: impl IntoIterator<Item = usize>,
        from: &Tables,
    ) -> Vec<Tables> {
        let facts: Vec<_> = declared.iter().copied().filter(|table| *table != "sale_day").collect();
        let mut tables = from.clone();
        let steps = days.into_iter().map(|day| {
            tables.load(&facts, day, &self.days[day], self.factor);
            tables.clone()
        });
        steps.collect()
    }

    fn runs(&mut self, declared: Declared, first: usize, last: usize, flags: &str) -> bool {
        let steps = self.loading(declared, first..=last, &self.tables);
        self.types(declared, &format!("run --from {} --to {} {flags}", date(first), date(last)), steps)
    }

    /// Its day is one that is loaded, or if `may_be_new` the next.
    fn some_day(&mut self, may_be_new: bool) -> usize {
        if may_be_new && self.rng.bool() {
            return self.next_day();
        }
        self.rng.choice(self.tables.days_of("sale")).unwrap()
    }

    fn next_day(&mut self) -> usize {
        let day = self.tables.latest() + 1;
        self.receive(day);
        day
    }

    fn receive(&mut self, day: usize) {
        while self.days.len() <= day {
            self.days.push(Day::random(&mut self.rng));
        }
        self.accepted = self.days.clone();
        write_input(self.w, &self.days);
    }

    fn some_file(&mut self) -> Declared {
        self.rng.choice([SALES, PAYMENTS, BOTH]).unwrap()
    }

    fn loads_the_next_day(&mut self) {
        let day = self.next_day();
        assert!(self.runs(SALES, day, day, ""), "a sound day was refused");
        if self.rng.u8(..4) > 0 {
            assert!(self.runs(PAYMENTS, day, day, ""), "a sound day was refused");
        }
    }

    fn runs_a_wrong_range(&mut self) {
        let beyond = self.tables.latest() + 2;
        self.receive(beyond);
        let first = self.rng.usize(..=beyond);
        let last = self.rng.usize(first..=beyond);
        let declared = self.some_file();
        self.runs(declared, first, last, "");
        self.types(declared, &format!("run --from {} --to 2204-01-01", date(first)), Vec::new());
    }

    fn edits_a_formula(&mut self) {
        self.factor += 1;
        let first = self.some_day(false);
        self.runs(SALES, first, self.tables.latest(), "");
    }

    /// Any row of stock could move to another day, so the model allows no change.
    fn edits_the_time_zone(&mut self) {
        let day = self.next_day();
        self.types(SALES, &format!("run --date {} --var ZONE=Asia/Tokyo", date(day)), Vec::new());
    }

    fn leaves_the_aggregate_out(&mut self) {
        let day = self.some_day(false);
        self.days[day].sales[0] = random_rows(&mut self.rng);
        write_input(self.w, &self.days);
        self.runs(BARE_SALES, day, day, "");
    }

    fn corrects_a_snapshot(&mut self) {
        let latest = self.tables.latest();
        let day = if self.rng.bool() { latest } else { self.some_day(false) };
        self.days[day].rename_a_member(&mut self.rng);
        write_input(self.w, &self.days);
        let declared = self.some_file();
        if self.rng.bool() {
            self.runs(declared, day, day, "");
        } else {
            let all = self.loading(declared, day..=latest, &self.tables).pop();
            self.types(declared, &format!("replay --from {}", date(day)), Vec::from_iter(all));
        }
    }

    fn gets_a_late_file(&mut self) {
        let day = self.some_day(false);
        self.days[day].sales.push(random_rows(&mut self.rng));
        write_input(self.w, &self.days);
        let steps = self.loading(&["sale"], [day], &self.tables);
        let command = format!(
            "run --missing --from {} --to {}",
            date(0),
            date(*self.tables.days_of("sale").last().unwrap())
        );
        assert!(self.types(SALES, &command, steps), "a sound file was refused");
    }

    fn loses_a_file(&mut self) {
        let day = self.some_day(false);
        self.w.remove(&format!("sales/{}_1.csv", date(day)));
        self.runs(SALES, day, day, "");
    }

    fn loses_a_day_of_stock(&mut self) {
        let day = self.some_day(false);
        let stock = self.w.read("stock.csv");
        self.w.write(
            "stock.csv",
            &stock.split_inclusive('\n').filter(|line| !line.starts_with(&date(day))).collect::<String>(),
        );
        self.runs(SALES, day, self.tables.latest(), "");
    }

    fn gets_a_resend(&mut self) {
        let day = self.some_day(true);
        let mut rows = self.days[day].sales[0].clone();
        rows[0].2 += 1;
        self.w.write(&format!("sales/{}_9.csv", date(day)), &format!("{HEADER}{}", lines(day, &rows)));
        self.runs(SALES, day, day, "");
    }

    fn gets_a_cut_file(&mut self) {
        let day = self.some_day(true);
        let name = format!("sales/{}_0.csv", date(day));
        let text = self.w.read(&name);
        self.w.write(&name, &text[..text.len() - self.rng.usize(2..=3)]);
        self.runs(SALES, day, day, "");
    }

    fn gets_a_cut_snapshot(&mut self) {
        let day = self.some_day(true);
        let name = format!("trees/{}.csv", date(day));
        self.w.write(
            &name,
            &self.w.read(&name).split_inclusive('\n').take(self.rng.usize(4..20)).collect::<String>(),
        );
        let declared = self.some_file();
        self.runs(declared, day, day, "");
    }

    /// It may undo the last command, and nothing else.
    fn rolls_back(&mut self) {
        let mut steps = Vec::new();
        if let Some((tables, mut days)) = self.before_last.take() {
            days.extend_from_slice(&self.days[days.len()..]);
            self.days = days;
            steps.push(tables);
        }
        if self.types(BOTH, "rollback", steps) {
            // A second one would rightly undo a further run, which the model has forgotten.
            self.loads_the_next_day();
        }
    }
}
