//! Makes up a warehouse file, and the rows of the two tables that its queries read.

use fastrand::Rng;

use crate::harness::*;

/// Keys that differ only by case, by a space or by an accent are different members.
const CODES: [&str; 12] = ["a", "A", "a ", " a", "b", "ä", "c", "d", "e", "f", "g", "h"];

/// A column of a source table.
struct Raw {
    name: &'static str,
    /// Its type on MySQL and on Oracle, unless the table holds only text.
    kinds: [&'static str; 2],
    /// The word that stands before a literal of that type, or none for a number.
    literal: Option<&'static str>,
    sound: &'static [&'static str],
    /// Values that the type can hold. Most of them do not fit the declared column.
    odd: &'static [&'static str],
    /// What only a column of text can hold.
    spelled: &'static [&'static str],
}

const CODE: Raw = Raw {
    name: "code",
    kinds: ["varchar(9)", "varchar2(9 char)"],
    literal: Some(""),
    sound: &CODES,
    odd: &["long", "a  b", "", "\ta", "zz"],
    spelled: &[],
};
const NAME: Raw = Raw {
    name: "name",
    kinds: ["varchar(12)", "varchar2(12 char)"],
    literal: Some(""),
    sound: &["oak", "oak", "oak", "Oak", "oak ", "elm"],
    odd: &["sequoia", "äöüßé", "ß", "", " ", "o'k", "a\\b", "oak   ", "fir\n", "😀", "n/a"],
    spelled: &[],
};
const AMOUNT: Raw = Raw {
    name: "amount",
    kinds: ["decimal(14,4)", "number(14,4)"],
    literal: None,
    sound: &["1.5", "1.5", "1.5", "7", "0.01", "250.25"],
    odd: &["0", "-3", "9999.99", "10000", "-10000", "1.005", "0.0001"],
    spelled: &[
        "x", " 2 ", "+4", "1e2", ".5", "-.25", ".", "5.", "1.500", "007", "-0", "1.5\n", "--1", "n/a", "",
    ],
};
const SEQUENCE: Raw = Raw {
    name: "seq",
    kinds: ["bigint", "number(18)"],
    literal: None,
    sound: &["1", "2", "3", "4", "5"],
    odd: &["-1", "2147483647", "2147483648", "-2147483649"],
    spelled: &["1.0", "1.5", "one", " 3", "99999999999999999999999"],
};
const ID: Raw = Raw { name: "sale_id", sound: &[], ..SEQUENCE };
const PAID: Raw = Raw {
    name: "paid",
    kinds: ["int", "number(9)"],
    literal: None,
    sound: &["0", "1"],
    odd: &["2", "-1"],
    spelled: &["yes", "No", "TRUE", " f", "ja"],
};
const SEEN: Raw = Raw {
    name: "seen",
    kinds: ["datetime(6)", "timestamp(6)"],
    literal: Some("timestamp "),
    sound: &["2024-02-29 10:00:00", "2024-02-29 10:00:00", "2023-12-31 23:59:59.5"],
    odd: &["1500-01-01 00:00:00", "9999-12-31 23:59:59.999999", "2024-01-01 00:00:00"],
    spelled: &[
        "2023-02-29 10:00:00",
        "2024-01-01",
        "2024-01-01T08:00:00",
        "2024-01-01 08:00:00+02:00",
        "2024-01-01 24:00:00",
        "2024-01-01 08:00:00.1234567",
        "0000-00-00",
    ],
};
const SOLD_ON: Raw = Raw {
    name: "sold_on",
    kinds: ["date", "date"],
    literal: Some("date "),
    sound: &[],
    odd: &["2020-01-01", "1500-01-01"],
    spelled: &["2024-02-30", "20240305", " 2024-03-06", "2024-03-04 10:00:00", "soon"],
};

const TREE: [Raw; 5] = [CODE, NAME, AMOUNT, SEQUENCE, SEEN];
const SALE: [Raw; 8] = [SOLD_ON, ID, CODE, NAME, AMOUNT, SEQUENCE, PAID, SEEN];

pub struct Feeds {
    rng: Rng,
    is_text: bool,
    rows: u32,
}

impl Feeds {
    pub fn new(rng: Rng, is_text: bool) -> Self {
        Self { rng, is_text, rows: 0 }
    }

    fn one_of(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.rng.usize(..choices.len())]
    }

    pub fn warehouse_file(&mut self) -> String {
        let scd = self.one_of(&["1", "2", "2"]);
        let mode = self.one_of(&["snapshot", "snapshot", "changes"]);
        let tree_order = self.one_of(&["", "order_by = { from = 'seq', type = 'int' }"]);
        let tree_code = self.one_of(&["", "", ", trim = true", ", case = 'upper'"]);
        let tree_name = self.one_of(&["", "", ", scd = 1", ", scd = 3", ", required = true"]);
        let tree_checks = self.one_of(&["", "checks = [{ rule = 'amount >= 0' }]"]);
        let sale_key = self.one_of(&[
            "",
            "key = ['sale_id']",
            "key = ['sale_id']\norder_by = 'seq'",
            "key = ['sale_id', 'name']",
            "key = ['sale_id', 'tree_sk']",
        ]);
        let source = self.one_of(&["", ", filter = 'paid or amount < 100'", ", null = ['n/a']"]);
        let partition = self.one_of(&["day", "month"]);
        let missing = self.one_of(&["reject", "unknown"]);
        let sale_name = self.one_of(&[
            "",
            ", trim = true, case = 'lower', default = 'none'",
            ", map = { oak = 'Eiche', elm = 'Ulme', Oak = 'Eiche' }",
            ", map = { oak = 'Eiche' }, unmapped = 'keep'",
        ]);
        let computed = self.one_of(&[
            "type = 'decimal(6,2)', value = 'case when paid then amount * seq else -amount end'",
            "type = 'decimal(5,1)', value = 'round(coalesce(amount, 0) * 1.19, 1)'",
            "type = 'varchar(6)', value = \"upper(substr(name, 2, 3)) || '-' || seq\"",
            "type = 'int', value = 'year(seen) + length(name) + mod(seq, 3)'",
            "type = 'date', value = 'sold_on + 30'",
            "type = 'bool', value = \"name like 'o%' and seq between 2 and 4\"",
        ]);
        let query = |table| format!("select * from {table} where sent_on >= :from and sent_on < :to");
        let (trees, sales) = (query("trees"), query("sales"));
        format!(
            "[dimension.dim_tree]
            source = {{ query = '{trees}', mode = '{mode}', max_rejects = 100 }}
            key = ['code']
            surrogate_key = 'tree_sk'
            scd = {scd}
            {tree_order}
            {tree_checks}
            [dimension.dim_tree.columns]
            code = {{ type = 'varchar(3)'{tree_code} }}
            name = {{ type = 'varchar(5)'{tree_name} }}
            amount = 'decimal(6,2)'
            seen = 'timestamp'

            [fact.fact_sale]
            source = {{ query = '{sales}', max_rejects = 100{source} }}
            date = 'sold_on'
            partition = '{partition}'
            {sale_key}
            checks = [{{ rule = 'amount <> 0' }}, {{ rule = 'amount < 200', severity = 'warn' }}]
            [fact.fact_sale.columns]
            sold_on = 'date'
            sale_id = 'int'
            tree_sk = {{ lookup = 'dim_tree', on = ['code'], missing = '{missing}' }}
            name = {{ type = 'varchar(5)'{sale_name} }}
            amount = 'decimal(6,2)'
            seq = 'int'
            paid = 'bool'
            code = {{ type = 'varchar(3)', store = false{tree_code} }}
            seen = 'timestamp'
            extra = {{ {computed} }}

            [aggregate.agg_sale]
            from = 'fact_sale'
            group_by = ['tree_sk']
            measures = {{ revenue = 'sum(amount)', sales = 'count(*)' }}\n"
        )
    }

    /// The primary key gives both ways the rows in one order, and so with the same numbers.
    pub fn create(&self, w: &Warehouse) {
        for (table, columns) in [("trees", &TREE[..]), ("sales", &SALE)] {
            let text = ["varchar(40)", "varchar2(40 char)"];
            let column = |raw: &Raw| {
                let [on_mysql, on_oracle] = if self.is_text { text } else { raw.kinds };
                format!("{} {}", raw.name, w.either(on_mysql, on_oracle))
            };
            let columns: Vec<_> = columns.iter().map(column).collect();
            let options = w.either(" character set utf8mb4", "");
            w.execute(&format!(
                "create table {table} (n int primary key, sent_on date, {}){options}",
                columns.join(", ")
            ));
        }
    }

    /// Replaces a day's rows in both tables.
    pub fn deliver(&mut self, w: &Warehouse, day: &str) {
        // Some days are clean, so that absent members are closed.
        let oddity = [0.0, 0.03, 0.12][self.rng.usize(..3)];
        for table in ["trees", "sales"] {
            w.execute(&format!("delete from {table} where sent_on = date '{day}'"));
        }
        for code in CODES {
            for _ in 0..[0, 1, 1, 1, 1, 1, 1, 2][self.rng.usize(..8)] {
                self.insert(w, ("trees", &TREE), day, &[code], oddity);
            }
        }
        for _ in 0..24 {
            let id = self.rng.u8(..150).to_string();
            self.insert(w, ("sales", &SALE), day, &[day, &id], oddity);
        }
    }

    /// `first` has the sound values of the first columns.
    fn insert(&mut self, w: &Warehouse, table: (&str, &[Raw]), day: &str, first: &[&str], oddity: f32) {
        self.rows += 1;
        // Half of the trees get their usual values, so that many members stay unchanged.
        let is_usual = table.0 == "trees" && self.rng.bool();
        let mut values = vec![self.rows.to_string(), format!("date '{day}'")];
        for (position, raw) in table.1.iter().enumerate() {
            let value = if self.rng.f32() < oddity {
                let spelled = if self.is_text { raw.spelled } else { &[] };
                let odd = [raw.odd, spelled].concat();
                odd.get(self.rng.usize(..=odd.len())).copied()
            } else {
                let usual = raw.sound.first().filter(|_| is_usual);
                Some(first.get(position).or(usual).copied().unwrap_or_else(|| self.one_of(raw.sound)))
            };
            values.push(match (value, if self.is_text { Some("") } else { raw.literal }) {
                (None, _) => "null".into(),
                (Some(number), None) => number.into(),
                (Some(text), Some(word)) => {
                    format!("{word}'{}'", text.replace('\'', "''").replace('\\', w.either("\\\\", "\\")))
                }
            });
        }
        w.execute(&format!("insert into {} values ({})", table.0, values.join(", ")));
    }
}
