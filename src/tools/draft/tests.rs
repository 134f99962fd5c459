use rust_xlsxwriter::Workbook;

use super::*;
use crate::source::writers;

/// With the folder left out of its paths.
fn drafted_as(files: &[(&str, &[u8])], encoding: Option<&str>) -> Result<Draft> {
    let folder = tempfile::tempdir().unwrap();
    let paths: Vec<_> = files.iter().map(|(name, _)| folder.path().join(name)).collect();
    paths.iter().zip(files).for_each(|(path, (_, bytes))| std::fs::write(path, bytes).unwrap());
    let draft = draft(&paths, encoding, &Interrupt::default())?;
    Ok(Draft {
        warehouse_file: draft.warehouse_file.replace(&format!("{}/", folder.path().display()), ""),
        ..draft
    })
}

fn drafted(files: &[(&str, &[u8])]) -> Result<String> {
    drafted_as(files, None).map(|draft| draft.warehouse_file)
}

/// Unless the phrases say otherwise, the draft also reads its samples and leaves nothing to choose.
#[track_caller]
fn has(files: &[(&str, &[u8])], phrases: &[&str]) -> String {
    let text = drafted(files).unwrap();
    phrases.iter().for_each(|phrase| assert!(text.contains(phrase), "no {phrase:?} in\n{text}"));
    for mark in ["CHOOSE", "WILL NOT LOAD"] {
        assert_eq!(text.contains(mark), phrases.concat().contains(mark), "{text}");
    }
    let parsed = Warehouse::parse(Path::new("w.toml"), &text, &Selection::default());
    assert_eq!(
        parsed.is_err_and(|error| error.to_string().contains("has yet to be chosen")),
        text.contains("CHOOSE")
    );
    text
}

#[track_caller]
fn text_has(text: &str, phrases: &[&str]) -> String {
    has(&[("a.csv", text.as_bytes())], phrases)
}

#[test]
fn values_decide_their_columns_type() {
    for (values, phrases) in [
        ("1|-20", &["x = \"int\""][..]),
        ("1|3000000000", &["x = \"bigint\""]),
        ("01234|80331", &["x = \"varchar(10)\"", "leading zeros"]),
        ("+4930123456|+4989123456", &["x = \"varchar(20)\""]),
        ("12.5|1,234.567", &["x = \"decimal(13,3)\""]),
        ("1.234|12,5", &["x = \"decimal(12,2)\"", "decimal = \",\"\n"]),
        ("1,234|5", &["decimal = \"CHOOSE: . or ,\""]),
        ("1.234|5", &["x = \"decimal(13,3)\""]),
        ("$1,234.50|-$5", &["x = \"decimal(12,2)\"  # its currency sign"]),
        ("$5|€5", &["x = \"varchar(10)\"  # amounts, kept as text"]),
        ("0E-8|12345678901.12345678", &["x = \"decimal(22,8)\""]),
        ("15-APR-57|01-APR-24", &["century_starts = \"CHOOSE: "]),
        ("1.5|2,5", &["x = \"varchar(10)\""]),
        ("1.5e-3|2", &["x = \"double\""]),
        ("12E3|4E1", &["x = \"varchar(10)\""]),
        ("NA|7", &["x = \"int\"", "null = [\"NA\"]"]),
        ("NA|DE", &["x = \"varchar(10)\"  # has a text such as NA"]),
        ("Y|n", &["x = \"bool\""]),
        ("F|F", &["x = \"varchar(10)\""]),
        ("0|1", &["x = \"int\""]),
        ("20240325|20241231", &["x = \"date\"  # read as YYYYMMDD"]),
        ("20240325|20241331", &["x = \"bigint\""]),
        ("2024-03-25|2024-03-25T10:00:00Z", &["x = \"timestamp\"", "`timezone`"]),
        ("03/04/2024|03/25/2024", &["date_format = \"%m/%d/%Y\" }\n"]),
        ("03/04/2024|03/05/2024", &["date_format = \"CHOOSE: %d/%m/%Y or %m/%d/%Y\""]),
        ("25/03/2024|03/25/2024", &["x = \"varchar(20)\""]),
        ("25-MAR-24|01-APR-24", &["date_format = \"%d-%b-%y\""]),
    ] {
        let rows: String = values.split('|').zip(1..).map(|(value, id)| format!("{id}|{value}\n")).collect();
        has(&[("a.csv", format!("id|x\n{rows}").as_bytes())], phrases);
    }
}

#[test]
fn the_header_is_found_without_declared_columns() {
    for text in [
        "Report, final\n\nid;name;price\n1;a;1,5\n2;b;2,5\n",
        "Report,,\nAs of,2024-03-25,\n,,\nid,name,price\n1,a,1.5\n2,b,\n",
        "Report\n------\nid\tname\tprice\n1\ta, b\t1.5\n",
        "SQL> select a, b, c\n  2  from t, u, v;\n\n ID NAME PRICE\n--- ---- -----\n  1 a,b    1.5\n\n1 row selected.\n",
    ] {
        has(
            &[("a.txt", text.as_bytes())],
            &["\nid = \"bigint\"\nname = \"varchar(10)\"", "price = \"decimal(12,2)\""],
        );
    }
}

#[test]
fn a_file_gets_the_settings_that_it_needs() {
    text_has("id;x\n1;2.500\n", &["decimal = \"CHOOSE: , or .\"", "decimal(13,3)"]);
    text_has("id;x;y\n1;2.500;1.5\n", &["decimal = \".\""]);
    text_has(&format!("id,memo\n1,{}\n", " ".repeat(140)), &["trim = true"]);
    text_has(&format!("id,memo\n1,{}\n", "x".repeat(20_000)), &["memo = \"text\""]);
    text_has("day,change,,ref\n2024-03-25,EUR,-2.00,a1\n", &["Column 3 HAS VALUES AND NO NAME"]);
    text_has("a,b\nx,y\nx,y\n", &["key = \"CHOOSE: a or", "WILL NOT LOAD"]);
    has(&[("a.csv", b"id,name,n\n1,a,2\nTotal,,2\n")], &["trailer_lines = 1", "id = \"bigint\""]);
    has(
        &[("a.csv", b"Title\n1;a\n2;b\n")],
        &["header = [\"column_1\", \"column_2\"]", "skip_lines = 1", "sampled: 2."],
    );
    has(
        &[("a.csv", b"id,n,N\n1,2,3\n5\n2,3,4\n")],
        &["\"n\" is left out", "WILL NOT LOAD", "line 3: has 1 fields"],
    );
    assert!(drafted(&[("a.csv", b"\x1f\x8b\x08")]).unwrap_err().to_string().contains("compression"));
    assert!(drafted(&[("a.csv", b"\n")]).unwrap_err().to_string().contains("is empty"));
}

#[test]
fn undecodable_bytes_name_the_flag_whose_encoding_the_draft_then_has() {
    let files: [(&str, &[u8]); 1] = [("a.csv", b"id,name\n1,caf\xe9\n")];
    assert!(drafted(&files).unwrap_err().to_string().contains("--encoding"));
    let draft = drafted_as(&files, Some("windows-1250")).unwrap();
    assert!(draft.warehouse_file.contains("encoding = \"windows-1250\"") && draft.open.is_empty());
    assert!(
        drafted_as(&files, Some("ansi")).is_err_and(|error| error.to_string().contains("--encoding ansi"))
    );
}

const STATEMENT: &str =
    "Date,Text,Out,In,Balance\n25 Mar 2024,Shop,9.99,0,90.01\n26 Mar 2024,Pay,0,50,140.01\n";

#[test]
fn the_header_is_found_below_a_block_in_text_and_in_a_sheet() {
    for block in [
        "Account:,12345,EUR\nPeriod:,March\n",
        "Holder,Branch,Kind,Currency,Status\nAnn,Bonn,Giro,EUR,open\n\n",
        "Account,Opened,Balance\n12345,2020-01-01,100.00\n\n",
        "Holder,Ann Smith,Giro,EUR,open\n",
        &"Name,Ann\nLimit,500\n".repeat(5),
    ] {
        let text = format!("{block}{STATEMENT}");
        let mut book = Workbook::new();
        book.add_worksheet().write_row_matrix(0, 0, text.lines().map(|row| row.split(','))).unwrap();
        let phrases = ["sampled: 2.", "[fact.a]", "\nbalance = \"decimal(12,2)\"", "The header is on line"];
        text_has(&text, &phrases);
        has(&[("a.xlsx", &book.save_to_buffer().unwrap())], &phrases);
    }
}

#[test]
fn a_first_row_is_not_taken_for_a_header_nor_a_header_for_a_row() {
    for text in ["Ann,Bonn,3\nBob,Ulm,4\n", "Ann,Bonn\nBob,Bonn\n", "A7,,3\n8,x,4\n"] {
        text_has(text, &["sampled: 2.", "column_1"]);
    }
    let mut book = Workbook::new();
    book.add_worksheet().write_row_matrix(0, 0, [["1", "oak"], ["2", "elm"]]).unwrap();
    has(&[("a.xlsx", &book.save_to_buffer().unwrap())], &["sampled: 2.", "column_2"]);
    for text in [
        "land,2019,2020\nDE,5,6\nAT,7,8\n",
        "land,1/22/20,1/23/20\nDE,5,6\nAT,7,8\n",
        "land,n\nDE,unknown\nAT,7\n",
        "land,n,day\nDE,\"1\"\t,2024-03-25\nAT,\"2\"\t,2024-03-25\n",
        "land,n,x\nDE,1,a,\nAT,2,b,\n",
    ] {
        text_has(text, &["sampled: 2.", "\nland = "]);
    }
}

#[test]
fn a_line_that_may_be_a_row_is_kept_or_left_to_the_user() {
    for (text, phrase) in [
        ("order,ship_date\nA100,TBD\nA101,2024-03-25\nA102,2024-03-26\n", "sampled: 3."),
        ("id,name,born,score\nA,Ann,unknown,absent\nB,Bob,1990-01-13,4\nC,Cy,1990-01-14,5\n", "sampled: 3."),
        ("country,2000,2005,2010\nDE,1,2,3\nAT,4,5,6\n", "sampled: 2."),
        ("name,type\nid,int\nname,string\n", "sampled: 2."),
        ("Report,Customers\nOwner,Sales\n\nname,city\nAnn,Bonn\nBob,Ulm\n", "sampled: 2."),
        ("a,1\nb,2024-03-01\nc,2024-03-25\nd,10.00\n\nDate,Text,Amount\n2024-03-25,Shop,1.50\n", "[fact.a]"),
        ("item,amount\nA,10.00\nB,20.50\nTotal EUR,30.50\n", "<> 'Total EUR'"),
        ("item,n\nA,1\nB,2\nC,3\n", "sampled: 3."),
        ("item,n\nA,1\nB,2\nC,4\nTogether,7\n", "filter = \"CHOOSE"),
        ("id|name\nA1|Ann\nA2|Bob\nTRL|2\n", "filter = \"CHOOSE"),
        ("code,name,qty\nMISC,Other,\n1,Ann,1\n2,Bob,2\n", "filter = \"CHOOSE"),
        ("code,name,qty\n1,Ann,1\n2,Bob,2\nMISC,Other,\n", "trailer_lines = \"CHOOSE: 1 or 0"),
        ("code,name,qty\n1,Ann,1\n2,Bob,2\nX,Other,3\n", "trailer_lines = \"CHOOSE: 1 or 0"),
        (
            "day,text,n\n2024-03-25,a,1\n\nCurrency,Name,Balance\nEUR,Euro,12\n",
            "trailer_lines = \"CHOOSE: 2 or 0",
        ),
        ("Ann,,\nBob,5,2024-03-25\nCy,6,2024-03-25\n", "skip_lines = \"CHOOSE: 1 or 0"),
        ("DE,Germany\nFR,France\nIT,Italy\n", "header = \"CHOOSE"),
        ("C001,Ann,ann@x.example\nC002,Bob,bob@x.example\n", "header = \"CHOOSE"),
        ("Ann,Bonn,NA\nBob,Ulm,5\n", "header = \"CHOOSE"),
        ("name\nSmith, John\nDoe, Jane\nRoe, Al\n", "header = \"CHOOSE"),
    ] {
        text_has(text, &[phrase]);
    }
}

#[test]
fn a_line_of_units_below_the_header_is_no_row() {
    let text = "day,text,amount,n\n,,$,kg\n2024-03-25,Shop,9.99,1\n2024-03-26,Cafe,,2\n";
    text_has(text, &["sampled: 2.", "[fact.a]", "amount = \"decimal", "<> '$'"]);
}

#[test]
fn only_lines_that_cannot_be_rows_are_a_trailer() {
    text_has("land,a,b\nDE,1,2\nSource: the state's office,,\n", &["filter = \"CHOOSE: "]);
    let rows = "day,text,amount\n2024-03-25,Shop,9.99\n2024-03-26,Cafe,8.20\n";
    for (end, lines) in [
        (",,\nFor information only.,,\n", 1),
        ("Total,,18.19\n\n\"Printed on Monday, by us\"\nEnd\n", 3),
        (",,18.19\n", 1),
        (",Total,5\n", 1),
    ] {
        text_has(&format!("{rows}{end}"), &["sampled: 2.", "[fact.a]", &format!("trailer_lines = {lines}")]);
    }
    for (end, phrases) in [
        ("2024-03-27,Total Wine,\n", &["sampled: 3."][..]),
        ("2024-03-27,Fuel", &["WILL NOT LOAD"]),
        ("2024-03-27,Smith, Ann,5\n", &["WILL NOT LOAD"]),
        ("2024-03-27,,unknown\n", &["sampled: 3."]),
        ("2024-03-2", &["WILL NOT LOAD"]),
        ("2024-03-27,Total,30\n", &["filter = \"CHOOSE: "]),
        ("2024-03-26,Total,18.19\n", &["sampled: 2.", "filter = ", "<> 'Total'"]),
    ] {
        assert!(!text_has(&format!("{rows}{end}"), phrases).contains("trailer_lines = "), "{end}");
    }
}

#[test]
fn the_names_of_all_files_together_show_the_order_of_day_and_month() {
    let file = |name| (name, &b"place,cases\nA,1\nB,2\nC,3\n"[..]);
    let text = has(
        &["01-31-2020.csv", "02-01-2020.csv", "02-02-2020.csv"].map(file),
        &["path = \"{date:%m-%d-%Y}.csv\""],
    );
    assert_eq!(text.matches("path = ").count(), 1);
    has(
        &["02-01-2020.csv", "02-02-2020.csv"].map(file),
        &["CHOOSE: ", "{date:%d-%m-%Y}.csv or {date:%m-%d-%Y}.csv"],
    );
    has(&[("02-01-2020.csv", b"day,n\n2020-02-01,1\n")], &["path = \"{date:%m-%d-%Y}.csv\""]);
}

#[test]
fn every_sample_of_a_feed_is_read() {
    let later = ("s_2024-03-05.csv", &b"Day,N,new\n2024-03-05,1,7\n"[..]);
    has(
        &[later, ("s_2024-03-04.csv", b"day,n\n2024-03-04,1\n")],
        &["new = { type = \"int\", since = \"2024-03-05\" }"],
    );
    has(&[later, ("s_2024-03-20.csv", b"day,n,new\n2024-03-04,1,2\n")], &["path = \"s_????-??-??.csv\""]);
    has(&[("s_2024-03-05.csv", b"item,n\nA,1\nA,1\n")], &["[fact.s]", "constants = { day = \"{date}\" }"]);
}

#[test]
fn what_a_format_stores_as_text_stays_text() {
    let columns = [("id", writers::Kind::Int), ("code", writers::Kind::Text)];
    let rows = [vec!["1", "1999.1"]];
    has(&[("a.dbf", &writers::dbf(&columns, &rows))], &["code = \"varchar(10)\""]);
    has(&[("a.parquet", &writers::parquet(&columns, &rows))], &["code = \"varchar(10)\""]);
}

/// Some of TPC-H's columns, with made-up rows.
fn tpc_h() -> [(&'static str, &'static str, String); 6] {
    let rows =
        |count: usize, row: &dyn Fn(usize) -> String| (0..count).map(|at| row(at) + "\n").collect::<String>();
    let day = |at: usize| format!("1995-03-{:02}", 1 + at % 28);
    [
        (
            "customer",
            "c_custkey|c_name|c_acctbal",
            rows(30, &|at| format!("{}|Customer#{at}|{at}.50", at + 1)),
        ),
        ("part", "p_partkey|p_name|p_size", rows(40, &|at| format!("{}|part {at}|{}", at + 1, at % 5))),
        ("supplier", "s_suppkey|s_name", rows(4, &|at| format!("{}|Supplier#{at}", at + 1))),
        (
            "partsupp",
            "ps_partkey|ps_suppkey|ps_availqty",
            rows(160, &|at| format!("{}|{}|{}", at / 4 + 1, at % 4 + 1, 900 + at)),
        ),
        (
            "orders",
            "o_orderkey|o_custkey|o_totalprice|o_orderdate",
            rows(60, &|at| format!("{}|{}|9.99|{}", 100 + at, at % 30 + 1, day(at))),
        ),
        (
            "lineitem",
            "l_orderkey|l_partkey|l_suppkey|l_linenumber|l_extendedprice|l_shipdate",
            rows(120, &|at| {
                format!("{}|{}|{}|{}|9.99|{}", 100 + at / 2, at % 40 + 1, at % 4 + 1, at % 2 + 1, day(at / 2))
            }),
        ),
    ]
}

#[test]
fn the_lookups_of_tpc_h_are_found_by_their_names_or_by_their_values() {
    let has_lookups = |file: fn(&str, &str) -> String, phrases: &[&str], count: usize| {
        let files = tpc_h().map(|(name, header, rows)| (format!("{name}.tbl"), file(header, &rows)));
        let text = has(&files.each_ref().map(|(name, text)| (name.as_str(), text.as_bytes())), phrases);
        assert_eq!(text.matches("lookup = ").count(), count, "{text}");
    };
    let named = [
        "customer_sk = { lookup = \"customer\", on = [\"o_custkey\"] }",
        "part_sk = { lookup = \"part\", on = [\"l_partkey\"] }",
        "supplier_sk = { lookup = \"supplier\", on = [\"l_suppkey\"] }",
        "partsupp_sk = { lookup = \"partsupp\", on = [\"l_partkey\", \"l_suppkey\"] }",
        "key = [\"l_orderkey\", \"l_linenumber\"]",
    ];
    has_lookups(|header, rows| format!("{header}\n{rows}"), &named, 4);
    let nameless = [
        "\"customer\", on = [\"column_2\"]",
        "\"part\", on = [\"column_2\"]",
        "\"supplier\", on = [\"column_3\"]",
    ];
    has_lookups(|_, rows| rows.replace('\n', "|\n"), &nameless, 3);
}

#[test]
fn a_random_export_is_drafted_with_all_its_rows_and_no_others() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let delimiter = random.choice([",", ";", "\t", ", "]).unwrap();
        let above = random
            .choice(["", "Statement\n\n", "Account:|12345|EUR\nPeriod:|March\n", "Holder|Ann\n|||\n"])
            .unwrap();
        let below = random
            .choice(["", "\n\n", "Total|||1.5\n", "\nNo advice is given here.\nPage 1 of 1|||\n"])
            .unwrap();
        let count = random.usize(2..150);
        let end = random.choice(["", "", "|"]).unwrap();
        let row = |at| {
            let text = random.choice(["Shop", "Total Wine", "", "\"a; b, c\"", "7"]).unwrap();
            format!("2024-03-{:02}|{at}|{text}|{}.25{end}\n", random.u8(1..29), random.i32(-500..500))
        };
        let text = format!("{above}day|no|text|amount\n{}{below}", String::from_iter((0..count).map(row)));
        text_has(
            &text.replace('|', delimiter),
            &[&format!("sampled: {count}."), "[fact.a]", "amount = \"decimal"],
        );
    }
}

#[test]
fn days_of_one_file_are_one_fact_that_looks_up_its_dimension() {
    let files: [(&str, &[u8]); 3] = [
        ("Sales_20240304.csv", b"Sale No,Day,customer_id,Sum\n1,03/04/2024,7,1.5\n2,03/04/2024,7,2\n"),
        ("Sales_20240305.csv", b"Sale No,Day,customer_id,Sum\n1,03/05/2024,8,1.5\n"),
        ("customers.csv", b"id,name,created\n7,Ann,2020-01-01\n8,Bob,2021-01-01\n"),
    ];
    let fact = [
        "[fact.sales]",
        "Sales_{date:%Y%m%d}.csv",
        "date = \"day\"",
        "key = [\"sale_no\"]",
        "%m/%d/%Y\" }\n",
    ];
    has(&files, &fact);
    has(
        &files,
        &["[dimension.customers]", "customer_sk = { lookup = \"customers\", on = [\"customer_id\"] }"],
    );
    has(&[files[0], ("customers.csv", b"id\n8\n")], &["missing = \"unknown\""]);
    has(
        &[("s_2024-03-05.csv", b"day,n\n2024-03-04,1\n2024-03-04,1\n")],
        &["\"s_{date+1}.csv\"", "--date 2024-03-04"],
    );
}

#[test]
fn any_names_give_a_valid_draft() {
    let pieces = [
        "a", "A", "ß", "İ", "😀", "${X}", "$", "{", "}", "*", "\"", "'", "\\", "\n", "\x7f", " ", "#", "1",
        "flatload",
    ];
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut name = || String::from_iter((0..random.usize(1..30)).filter_map(|_| random.choice(pieces)));
        let header = [(); 4].map(|()| format!("\"{}\"", name().replace('"', "\"\""))).join(",");
        let text = format!("id,{header},z\n1,a,b,c,d,e\n2,a,b,c,d,e\n");
        let names = [(); 2].map(|()| format!("{}2024-03-25.csv", name()));
        has(&names.each_ref().map(|name| (name.as_str(), text.as_bytes())), &["id = \"bigint\""]);
    }
}
