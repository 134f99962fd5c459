//! Each design of a fact is imported and has one period reloaded, which leaves every other row as it was.

use super::*;

struct Design {
    name: &'static str,
    /// The type of `sold`.
    date: &'static str,
    /// What follows `sold`, `sale_id` and `amount`.
    columns: &'static str,
    partitioning: &'static str,
    /// The first day that is reloaded, and the last.
    period: [&'static str; 2],
    method: &'static str,
    /// Further input columns, and their values in every row, as SQL and as input.
    more: [&'static str; 3],
    /// Parts of the imported file.
    guesses: &'static [&'static str],
}

const YEAR: [&str; 2] = ["2015-01-01", "2015-12-31"];
const FEW_DAYS: [&str; 2] = ["2015-03-01", "2015-03-03"];
const USUAL: Design = Design {
    name: "",
    date: "date",
    columns: "primary key (sale_id, sold)",
    partitioning: "partition by range columns (sold) (partition old values less than ('2015-02-01'),
        partition feb values less than ('2015-03-01'), partition mar values less than ('2015-04-01'),
        partition apr values less than ('2015-05-01'), partition rest values less than (maxvalue))",
    period: ["2015-03-01", "2015-03-31"],
    method: "exchange",
    more: [""; 3],
    guesses: &["date = \"sold\"", "key = [\"sale_id\"]", "partition = \"month\""],
};
const BY_YEAR: Design = Design { period: YEAR, guesses: &["partition = \"year\""], ..USUAL };
const IN_PLACE: Design = Design { period: FEW_DAYS, method: "replace", guesses: &["not flat"], ..USUAL };

const RANGES: &[Design] = &[
    Design { name: "by date, with MAXVALUE", ..USUAL },
    Design {
        name: "by TO_DAYS",
        partitioning:
            "partition by range (to_days(sold)) (partition a values less than (to_days('2015-03-01')),
            partition b values less than (to_days('2015-04-01')), partition c values less than maxvalue)",
        ..USUAL
    },
    Design {
        name: "by YEAR",
        date: "datetime",
        partitioning: "partition by range (year(sold)) (partition a values less than (2015),
            partition b values less than (2016), partition c values less than (2017))",
        ..BY_YEAR
    },
    Design {
        name: "by UNIX_TIMESTAMP",
        date: "timestamp default current_timestamp",
        partitioning: "partition by range (unix_timestamp(sold)) (partition a values less than (1425168000),
            partition b values less than (1427846400), partition c values less than maxvalue)",
        guesses: &["sold = \"timestamp\"", "partition = \"month\""],
        ..USUAL
    },
    Design {
        name: "by YYYYMMDD",
        date: "int",
        partitioning: "partition by range (sold) (partition a values less than (20150300),
            partition b values less than (20150400), partition c values less than maxvalue)",
        guesses: &["sold = \"yyyymmdd\"", "partition = \"month\""],
        ..USUAL
    },
    Design {
        name: "uneven bounds",
        partitioning: "partition by range columns (sold) (partition a values less than ('2010-07-19'),
            partition b values less than ('2015-02-20'), partition c values less than ('2015-04-02'),
            partition d values less than ('2015-05-03'), partition e values less than ('2016-01-02'))",
        guesses: &[],
        ..USUAL
    },
    Design {
        name: "rows in MAXVALUE",
        partitioning: "partition by range columns (sold) (partition a values less than ('2014-12-01'),
            partition b values less than ('2015-01-01'), partition c values less than (maxvalue))",
        ..USUAL
    },
];

const LISTS_AND_HASHES: &[Design] = &[
    Design {
        name: "LIST",
        partitioning: "partition by list (year(sold)) (partition a values in (2005), partition b values in (2015),
            partition c values in (2016))",
        ..BY_YEAR
    },
    Design {
        name: "rotating LIST",
        partitioning: "partition by list (year(sold)) (partition a values in (2005, 2015),
            partition b values in (2006, 2016))",
        ..BY_YEAR
    },
    Design {
        name: "HASH subpartitions",
        partitioning: "partition by range (year(sold)) subpartition by hash (sale_id) subpartitions 2
            (partition a values less than (2015), partition b values less than (2016), partition c values less than (2017))",
        method: "replace",
        ..BY_YEAR
    },
    Design {
        name: "KEY subpartitions",
        partitioning: "partition by list (year(sold)) subpartition by key (sale_id) subpartitions 2
            (partition a values in (2005, 2015), partition b values in (2016))",
        method: "replace",
        ..BY_YEAR
    },
    Design { name: "HASH", partitioning: "partition by hash (sale_id) partitions 3", ..IN_PLACE },
    Design { name: "KEY", partitioning: "partition by key (sold) partitions 3", ..IN_PLACE },
    Design { name: "no partitions", partitioning: "", ..IN_PLACE },
];

const COLUMNS: &[Design] = &[
    Design {
        name: "index names and directions",
        columns: "primary key (sold desc, sale_id), key \"big first\" (amount desc, sale_id), key plain (amount)",
        guesses: &["indexes = [[\"amount\"]]"],
        ..USUAL
    },
    Design {
        name: "collations",
        columns: "shop varchar(9) character set latin1 collate latin1_german2_ci not null,
            note varchar(20) character set utf8mb4 collate utf8mb4_unicode_ci, unique key (sold, shop, sale_id), key (note(5))",
        more: [",shop,note", ",'Köln','ok 🙂'", ",Köln,ok 🙂"],
        guesses: &["key = [\"shop\", \"sale_id\"]"],
        ..USUAL
    },
    Design {
        name: "defaults and generated columns",
        columns: "gross decimal(12,3) as (amount * 1.2) stored, half decimal(12,3) as (amount / 2) virtual,
            loaded_at timestamp not null default current_timestamp, channel varchar(5) not null default 'shop', key (half)",
        more: [",channel", ",'web'", ",web"],
        guesses: &["`gross` is left out", "`loaded_at` is left out", "No `key`"],
        ..USUAL
    },
    Design {
        name: "auto-increment",
        columns: "id bigint not null auto_increment, primary key (id, sold), unique key (sold, sale_id)",
        method: "replace",
        guesses: &["`id` is left out", "key = [\"sale_id\"]"],
        ..USUAL
    },
    Design {
        name: "further types",
        columns: "units smallint unsigned, serial bigint unsigned, code char(3), remark text, weight float,
            size enum('S','M','L') not null, photo blob, primary key (sold, sale_id)",
        more: [
            ",units,serial,code,remark,weight,size",
            ",65535,18446744073709551615,'AB','long',0.1,'M'",
            ",65535,18446744073709551615,AB,long,0.1,M",
        ],
        guesses: &["remark = \"text\"", "weight = \"double\"", "`photo` is left out"],
        ..USUAL
    },
];

const ON_ORACLE: Design = Design {
    columns: "primary key (sale_id, sold) rely disable novalidate",
    partitioning: "partition by range (sold) (partition old values less than (date '2015-02-01'),
        partition feb values less than (date '2015-03-01'), partition mar values less than (date '2015-04-01'),
        partition apr values less than (date '2015-05-01'), partition rest values less than (maxvalue))",
    ..USUAL
};

const RANGES_ON_ORACLE: &[Design] = &[
    Design { name: "by date, with MAXVALUE", ..ON_ORACLE },
    Design {
        name: "by an interval of months",
        partitioning: "partition by range (sold) interval (numtoyminterval(1, 'MONTH'))
            (partition a values less than (date '2015-01-01'))",
        ..ON_ORACLE
    },
    Design {
        name: "by an interval of years",
        date: "timestamp",
        partitioning: "partition by range (sold) interval (numtoyminterval(1, 'YEAR'))
            (partition a values less than (timestamp '2015-01-01 00:00:00'))",
        period: YEAR,
        guesses: &["sold = \"timestamp\"", "partition = \"year\""],
        ..ON_ORACLE
    },
    Design {
        name: "by YYYYMMDD",
        date: "int",
        partitioning: "partition by range (sold) (partition a values less than (20150300),
            partition b values less than (20150400), partition c values less than (maxvalue))",
        guesses: &["sold = \"yyyymmdd\"", "partition = \"month\""],
        ..ON_ORACLE
    },
    Design {
        name: "uneven bounds",
        partitioning: "partition by range (sold) (partition a values less than (date '2010-07-19'),
            partition b values less than (date '2015-02-20'), partition c values less than (date '2015-04-02'),
            partition d values less than (date '2015-05-03'), partition e values less than (date '2016-01-02'))",
        guesses: &[],
        ..ON_ORACLE
    },
    Design {
        name: "rows in MAXVALUE",
        partitioning: "partition by range (sold) (partition a values less than (date '2014-12-01'),
            partition b values less than (date '2015-01-01'), partition c values less than (maxvalue))",
        ..ON_ORACLE
    },
];

const LISTS_AND_HASHES_ON_ORACLE: &[Design] = &[
    Design {
        name: "LIST",
        partitioning: "partition by list (sold) (partition a values (date '2015-03-02'),
            partition b values (date '2015-03-03'), partition c values (default))",
        period: ["2015-03-02", "2015-03-03"],
        guesses: &[],
        ..ON_ORACLE
    },
    Design { name: "HASH", partitioning: "partition by hash (sale_id) partitions 3", ..IN_PLACE },
    Design { name: "no partitions", partitioning: "", ..IN_PLACE },
];

const COLUMNS_ON_ORACLE: &[Design] = &[
    Design {
        name: "defaults and virtual columns",
        columns: "gross number(12,3) as (amount * 1.2), loaded_at date default sysdate not null,
            channel varchar2(5) default 'shop' not null",
        more: [",channel", ",'web'", ",web"],
        guesses: &["`gross` is left out", "`loaded_at` is left out", "No `key`"],
        ..ON_ORACLE
    },
    Design {
        name: "identity",
        columns: "id number(19) generated by default as identity, primary key (id, sold), unique (sold, sale_id)",
        method: "replace",
        guesses: &["`id` is left out", "key = [\"sale_id\"]"],
        ..ON_ORACLE
    },
    Design {
        name: "further types",
        columns: "units number(5), serial number(20), code char(2), remark clob, weight binary_double, photo raw(9)",
        more: [
            ",units,serial,code,remark,weight",
            ",65535,18446744073709551615,'AB','long',0.1",
            ",65535,18446744073709551615,AB,long,0.1",
        ],
        guesses: &["remark = \"text\"", "weight = \"double\"", "`photo` is left out"],
        ..ON_ORACLE
    },
];

const FILLED: [&str; 7] =
    ["2005-03-02", "2015-02-28", "2015-03-01", "2015-03-02", "2015-03-31", "2015-04-01", "2016-01-01"];

fn reload_one_period(w: &Warehouse, design: &Design) {
    let Design { date, columns, partitioning, period: [first, last], more: [names, values, cells], .. } =
        design;
    let stored = |day: &str| if *date == "int" { day.replace('-', "") } else { format!("date '{day}'") };
    if !w.is_oracle() {
        w.execute("set time_zone = '+00:00'");
    }
    w.execute(&format!("create table sales (sold {date} not null, sale_id int not null, amount decimal(9,2), {columns}) {partitioning}"));
    let rows: Vec<_> =
        (1..).zip(FILLED).map(|(id, day)| format!("{}, {id}, {id}.5{values}", stored(day))).collect();
    w.insert(&format!("sales (sold, sale_id, amount{names})"), &borrowed(&rows));
    let before = everything(w);
    assert_has(&import(w, &["sales.csv"]), design.guesses);
    w.init().verifies();
    assert_eq!(everything(w), before);

    let within = format!("sold between {} and {}", stored(first), stored(last));
    let others = format!("select * from sales where not ({within})");
    let (untouched, ids) = (w.rows(&others), 11..19);
    let input: String = ids.clone().map(|id| format!("2015-03-0{},{id},7{cells}\n", 2 + id % 2)).collect();
    w.write("sales.csv", &format!("sold,sale_id,amount{names}\n{input}"));
    w.does(&format!("run --from {first} --to {last} --allow-empty"));
    assert_eq!(w.rows(&others), untouched);
    let expected: Vec<_> = ids.map(|id| format!("{id}|7{}", cells.replace(',', "|"))).collect();
    w.has(&format!("select sale_id, amount{names} from sales where {within}"), &borrowed(&expected));
    w.has("select distinct method from flatload_swaps", &[design.method]);
    w.verifies();

    w.rollback();
    assert_eq!(all_rows(w), [before["sales"].1.clone()]);
    w.verifies();
}

#[test]
fn ranges() {
    on_each_design(RANGES, RANGES_ON_ORACLE, |design| design.name, reload_one_period);
}

#[test]
fn lists_subpartitions_and_hashes() {
    on_each_design(LISTS_AND_HASHES, LISTS_AND_HASHES_ON_ORACLE, |design| design.name, reload_one_period);
}

#[test]
fn indexes_and_columns() {
    on_each_design(COLUMNS, COLUMNS_ON_ORACLE, |design| design.name, reload_one_period);
}
