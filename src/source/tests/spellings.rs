//! Values whose meaning depends on the rest of their file, or on their column.

use super::feed::{FEED, Feed};

const AMOUNTS: Feed = Feed { columns: "amount = 'decimal(18,8)'", ..FEED };
const CENTS: Feed = Feed { columns: "amount = 'decimal(9,2)'", ..FEED };

#[test]
fn a_lone_point_is_ambiguous_where_the_file_shows_signs_of_a_decimal_comma() {
    for text in [
        "day;amount\nD;2.500\n",
        "day,amount\n25.03.2024,-2.500\n",
        "day,amount,paid\nD,2.500,\nD,1,26.03.24\n",
        "day|amount|at\nD|2.500|25.03.2024, 10:00\n",
        "day|amount|net\nD|2.500|0,125 EUR\n",
        "day|amount|tax\nD|2.500|\nD|1|0,19\n",
    ] {
        CENTS.refuses(text, &["line 2", "2.500", "`decimal`"]);
        for (mark, amount) in [("decimal = ','", "2500.00"), ("decimal = '.'", "2.50")] {
            assert!(Feed { source: mark, ..CENTS }.read(text).unwrap()[0].ends_with(amount), "{text}");
        }
    }
    Feed { source: "filter = 'amount > 100'", ..CENTS }.refuses("day;amount\nD;2.500\n", &["`decimal`"]);
    Feed { columns: "n = 'int'", ..FEED }.refuses("day;n\nD;2.000\n", &["`decimal`"]);
    Feed { columns: "amount = 'decimal(9,2)', n = 'int'", ..FEED }
        .refuses("day,amount,n\nD,2.500,1.234.567\n", &["`decimal`"]);
    let files = [("D_1.csv", "day|amount\nD|2.500\n"), ("D_2.csv", "day|amount\nD|1.234,50\n")];
    assert!(
        Feed { path: "{date}_*.csv", ..CENTS }
            .files(&files)
            .is_err_and(|refusal| refusal.contains("`decimal`"))
    );
    let computed = Feed { columns: "amount = { type = 'decimal(9,2)', value = 'trim(raw)' }", ..FEED };
    computed.refuses("day;raw\nD;2.500\n", &["`decimal`"]);
}

#[test]
fn a_maps_file_has_its_own_signs_of_a_decimal_comma() {
    let columns = "rate = { type = 'decimal(9,2)', map = 'rates' } }\n[map.rates]\nfrom = 'a'\nto = 'b'\nsource = { path = 'm.csv'";
    let read = |map| {
        Feed { columns, ..FEED }.files(&[("D.csv", "day,rate\nD,x\n"), ("m.csv", map)]).map(|read| read.rows)
    };
    assert_eq!(read("a,b\nx,2.500\n").unwrap(), ["2.50"]);
    assert!(read("a;b\nx;2.500\n").unwrap_err().contains("`decimal`"));
}

#[test]
fn other_points_keep_their_meaning() {
    CENTS.gives("day,amount,version,host\nD,2.500,1.2.3,10.10.10.100\n", &["2.50"]);
    CENTS.gives("day;amount\nD;2.5\nD;0.500\nD;1234.500\nD;2.5000\n", &["2.50", "0.50", "1234.50", "2.50"]);
    Feed { path: "{date}.jsonl", ..CENTS }.gives(r#"{"day": "25.03.2024", "amount": 2.500}"#, &["2.50"]);
    Feed { columns: "amount = 'decimal(9,2)', tags = 'varchar(9)'", ..FEED }
        .gives("day,amount,tags\nD,2.500,\"1,2\"\n", &["2.50|1,2"]);
}

#[test]
fn an_exponent_loads_where_it_can_hide_nothing() {
    AMOUNTS.gives("day,amount\nD,0E-8\nD,1e-05\nD,1.5E+3\n", &["0.00000000", "0.00001000", "1500.00000000"]);
    Feed { columns: "amount = 'decimal(20,2)'", ..FEED }.rejects("day,amount\nD,1.23457E+11\n", "exponent");
    Feed { table: "key = 'amount'", ..AMOUNTS }.rejects("day,amount\nD,12E3\n", "a key needs them all");
}

#[test]
fn a_column_may_have_one_currency_sign() {
    CENTS.gives("day,amount\nD,\"-$7,971.39\"\nD,0.00\nD,($5)\n", &["-7971.39", "0.00", "-5.00"]);
    for other in ["€2", "HK$2", "2"] {
        CENTS
            .refuses(&format!("day,amount\nD,$1\nD,{other}\n"), &["different currencies", "`store = false`"]);
    }
    let several = Feed { path: "{date}_*.csv", ..CENTS };
    let refusal =
        several.files(&[("D_1.csv", "day,amount\nD,$1\n"), ("D_2.csv", "day,amount\nD,£2\n")]).err().unwrap();
    assert!(refusal.contains("_1.csv line 2"), "{refusal}");
    let edited = Feed { columns: r#"amount = { type = 'int', value = "replace(amount, '$', '')" }"#, ..FEED };
    edited.refuses("", &["store = false"]);
}

#[test]
fn the_files_own_day_settles_the_order_of_day_and_month() {
    let feed = Feed { day: "2024-03-05", columns: "n = 'int'", ..FEED };
    feed.gives("day,n\n05/03/2024,1\n", &["1"]);
    feed.gives("day,n\n3/5/2024 11:30 PM,1\n", &["1"]);
    feed.rejects("day,n\n06/03/2024,1\n", "`date_format`");
    feed.refuses("day,n\n05/03/2024,1\n03/05/2024,2\n", &["day first on line 2", "`date_format`"]);
    Feed { columns: "paid = 'date'", ..feed }.rejects("day,paid\nD,05/03/2024\n", "ambiguous");
    Feed { path: "all.csv", ..feed }.rejects("day,n\n05/03/2024,1\n", "ambiguous");
}

#[test]
fn the_century_is_set_for_a_column_or_for_its_source() {
    let born =
        |source, columns| Feed { source, columns, ..FEED }.read("day,born\nD,15-APR-57\n").unwrap().remove(0);
    let plain = "born = { type = 'date', date_format = '%d-%b-%y' }";
    assert_eq!(born("", plain), "2057-04-15");
    assert_eq!(born("century_starts = 1930", plain), "1957-04-15");
    assert_eq!(
        born("century_starts = 1930", &plain.replace(" }", ", century_starts = 1800 }")),
        "1857-04-15"
    );
}

#[test]
fn a_list_of_formats_reads_each_but_no_text_in_two_ways() {
    let listed = Feed { source: "date_format = ['%F', '%d/%m/%Y']", columns: "paid = 'date'", ..FEED };
    listed.gives("day,paid\nD,03/04/2024\n25/03/2024,2024-04-03\n", &["2024-04-03", "2024-04-03"]);
    listed.rejects("day,paid\nD,03.04.2024\n", "`date_format` %F or %d/%m/%Y");
    Feed { source: "date_format = ['%d/%m/%Y', '%m/%d/%Y']", ..listed }
        .refuses("", &["read `02/03/2011` in different ways"]);
    Feed { source: "date_format = '%Y-%m-%d %H:%i:%s'", ..listed }
        .refuses("", &["write \"%Y-%m-%d %H:%M:%S\""]);
}
