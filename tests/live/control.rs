//! Control totals, and bounds on the change from recent days.

use crate::harness::*;

const TOTALS: &str = "rows = 'n', sums = { amount = 'total' }";

#[test]
fn a_control_file_refuses_a_day_that_is_off_by_a_row_or_a_cent() {
    let sales = &format!("control = {{ path = 'control/{{date}}.csv', {TOTALS} }}");
    on_each_back_end(&Star { sales, ..STAR }.whole(), |w| {
        w.trees(D1, &["7,oak"]).sales(D1, &["1,7,10", "2,7,0.5"]).refuses(D1).says(&["control", D1]);
        for (totals, reason) in [
            ("3,10.50", "has 2 rows for 2024-03-04, but"),
            ("2,10.51", "amount adds up to 10.50"),
            ("2,10.500001", "10.500000 on 2024-03-04, but"),
            ("2,lots", "lots"),
            ("2,10.5\n2,10.5", "where one is needed"),
        ] {
            w.write("control/D1.csv", &format!("n,total\n{totals}\n"));
            w.refuses(D1).says(&[reason]);
        }
        w.write("control/D1.csv", "\u{feff}Total,N\r\n10.5,2\r\n");
        w.load(D1);
        w.has_totals(&["D1|10.5|2"]);
    });
}

#[test]
fn a_control_query_gets_the_day_and_rejected_rows_count() {
    let query =
        "select rows_sent as n, total from sent -- today's\\nwhere sent_on >= :from and sent_on < :to";
    let sales = &format!("max_rejects = 1, control = {{ query = \"{query}\", {TOTALS} }}");
    on_each_back_end(&Star { sales, ..STAR }.whole().replace("from sent", "from flatload_sent"), |w| {
        w.trees(D1, &["7,oak"]).sales(D1, &["1,7,10", "2,99,20"]);
        w.flatload(&["run", "--date", D1])
            .ends("invalid")
            .says(&["columns n, total"])
            .never_shows("flatload init");
        w.execute("create table flatload_sent (sent_on date, rows_sent int, total decimal(9,2))");
        for row in ["date '2024-03-04', 2, 30", "date '2024-03-05', 1, 41"] {
            w.execute(&format!("insert into flatload_sent values ({row})"));
        }
        w.execute("commit");
        w.load(D1);
        w.trees(D2, &["7,oak"]).sales(D2, &["1,7,40"]).refuses(D2).says(&["the control query says 41"]);
        w.sales(D2, &["1,7,41.001"]).refuses(D2).says(&["could not be read"]);
    });
}

#[test]
fn a_file_of_many_days_is_checked_day_by_day() {
    let sales = &format!("control = {{ path = 'control.csv', date = 'day', {TOTALS} }}");
    on_each_back_end(&Star { sale_path: "sales.csv", sales, ..STAR }.only_fact(), |w| {
        w.sales_file("sales.csv", &["D1,1,7,10", "D3,1,7,30", "D4,1,7,40"]);
        w.write("control.csv", "day,n,total\nD1,1,10\nD3,1,30\nD4,2,40\n");
        w.range(D1, D4).ends("refused").says(&[D4]);
        w.has_sales(&["D1|1|10", "D3|1|30"]);
    });
}

#[test]
fn a_day_far_from_the_usual_rows_is_refused_until_the_operator_accepts_it() {
    on_each_back_end(&Star { sales: "min_rows = '50%', max_rows = '200%'", ..STAR }.only_fact(), |w| {
        let sell = |day, count: u8| {
            w.sales(day, &borrowed(&(0..count).map(|id| format!("{id},7,1")).collect::<Vec<_>>()))
        };
        sell(D1, 10).load(D1);
        sell(D2, 4).refuses(D2).says(&["min_rows", "usual 10", "--ignore-bounds"]);
        sell(D2, 21).refuses(D2).says(&["max_rows"]);
        sell(D2, 5).load(D2);
        sell(D2, 20).load(D2);
        sell(D3, 1).flatload(&["run", "--date", D3, "--ignore-bounds"]).ends("ok");
        w.has_totals(&["D1|10|10", "D2|20|20", "D3|1|1"]);
    });
}

#[test]
fn a_snapshot_that_would_close_too_many_members_is_refused() {
    on_each_back_end(&Star { trees: "max_deleted = '30%'", ..STAR }.only_dimension(), |w| {
        w.trees(D1, &["1,a", "2,b", "3,c", "4,d"]).load(D1);
        w.trees(D2, &["1,a", "2,b"]).refuses(D2).says(&["would close 2 of 4"]);
        w.trees(D2, &["1,x", "2,y", "3,z"]).load(D2).classes("dim_tree", [0, 3, 1, 0]);
        w.trees(D2, &["1,a", "2,b"]).refuses(D2).says(&["would close 2 of 4"]);
    });
}
