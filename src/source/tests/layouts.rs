//! Headers and rows as other programs lay them out, and as they change over time.

use super::feed::{FEED, Feed};

const NAMES: Feed = Feed { columns: "name = 'varchar(20)', n = 'int'", ..FEED };
const JSON: &str = "{date}.jsonl";

#[test]
fn padding_that_the_header_shows_is_no_part_of_a_value() {
    NAMES.gives(
        "day, name, n\nD, Bonn, 1\nD, \"Oak, Ltd\", 2\nD, \" a\nb\", 3\n, \"\", \n",
        &["Bonn|1", "Oak, Ltd|2", " a\nb|3"],
    );
    NAMES.gives("\"day\", \"name\", \"n\"\nD, \"Ulm\", 1\n", &["Ulm|1"]);
    NAMES.gives("day | name | n\nD | Bonn  | 1\nD | \"a|b\" | 2\n", &["Bonn|1", "a|b|2"]);
    Feed { source: "header = ['day', 'name', 'n']", ..NAMES }
        .gives("day, name, n\nD, Bonn, 1\n", &["Bonn|1"]);
    NAMES.gives("day,name,n\nD, Bonn ,1\n", &[" Bonn |1"]);
}

#[test]
fn blanks_may_follow_a_closing_quote() {
    NAMES.gives("day,name,n\nD,\"oak\"\t,\"1\" \nD,\"a\nb\" ,2\n", &["oak|1", "a\nb|2"]);
}

#[test]
fn a_row_may_end_with_the_delimiter_unless_that_could_hide_a_split_value() {
    let feed = Feed { columns: "amount = 'decimal(9,2)', cur = 'varchar(9)'", ..FEED };
    feed.gives("day,amount,cur\nD,-1.00,HKD\nD,2.00,HKD,\n", &["-1.00|HKD", "2.00|HKD"]);
    feed.rejects("day,amount,cur\nD,1,HKD\nD,1,234.50,\n", "may hold the delimiter");
    NAMES.gives("day,name,n\nD,oak,1,\n", &["oak|1"]);
    let texts = Feed { columns: "name = 'varchar(20)', note = 'varchar(9)'", ..FEED };
    texts.gives("day,name,note\nD,oak,old,\nD,elm,new,\n", &["oak|old", "elm|new"]);
    texts.rejects("day,name,note\nD,oak,old\nD,Smith, Ann,\n", "`header`");
    Feed { source: "header = ['day', 'name', 'note', '']", ..texts }
        .gives("day,name,note\nD,oak,old\nD,elm,new,\n", &["oak|old", "elm|new"]);
}

#[test]
fn values_under_no_name_are_noted() {
    let ignored = |text| NAMES.files(&[("D.csv", text)]).unwrap().ignored;
    assert_eq!(ignored("day,name,,n\nD,a,,1\nD,b,-2.00,2\n"), ["column 3, which has values and no name"]);
    assert_eq!(ignored("day,name,,n\nD,a,,1\n"), [""; 0]);
}

#[test]
fn names_may_differ_in_spaces_hyphens_and_underscores() {
    let feed = Feed { columns: "sale_no = 'int'", ..FEED };
    for name in ["Sale No", "sale-no", "SaleNo", "_sale__no"] {
        feed.gives(&format!("day,{name}\nD,1\n"), &["1"]);
        Feed { path: JSON, ..feed }.gives(&format!(r#"{{"day": "2024-03-25", "{name}": 1}}"#), &["1"]);
    }
    feed.gives("day,sale no,sale_no\nD,2,1\n", &["1"]);
    Feed { path: JSON, ..feed }
        .gives(r#"{"day": "2024-03-25", "saleNo": 2, "sale_no": 1, "sale no": 3}"#, &["1"]);
    feed.refuses("day,sale no,sale-no\nD,2,1\n", &["both `sale no` and `sale-no`", "`from`"]);
    feed.refuses("day,sale_no-,sale_no+\nD,2,1\n", &["lacks the column `sale_no`"]);
    let both = Feed { columns: "a_b = 'int', ab = 'int'", ..FEED };
    both.gives("day,AB,A B\nD,2,1\n", &["1|2"]);
    both.refuses("day,ab\nD,2\n", &["lacks the column `a_b`"]);
}

#[test]
fn the_first_name_of_a_list_that_the_input_has_counts() {
    for columns in [
        "n = { type = 'int', from = ['new', 'old'] }",
        "n = { type = 'int', from = ['new', 'old'], map = { 1 = 1 } }",
    ] {
        let feed = Feed { columns, ..FEED };
        for text in ["day,new\nD,1\n", "day,old\nD,1\n", "day,old,new\nD,2,1\n"] {
            feed.gives(text, &["1"]);
        }
        for keys in [r#""new": 1"#, r#""old": 1"#, r#""old": 2, "new": 1"#] {
            Feed { path: JSON, ..feed }.gives(&format!(r#"{{"day": "2024-03-25", {keys}}}"#), &["1"]);
        }
        Feed { path: "{date}.xml", ..feed }
            .gives("<all><one day='2024-03-25'><old>1</old></one></all>", &["1"]);
        feed.refuses("day,x\nD,1\n", &["lacks the column `new` or `old`", "`since`"]);
    }
    Feed { source: "columns = { n = ['Anzahl', 'Menge'] }", ..NAMES }
        .gives("day,name,menge\nD,a,1\n", &["a|1"]);
}

#[test]
fn only_input_of_earlier_days_may_lack_a_column() {
    let columns = "a = { type = 'int', since = 2024-03-26, required = true }, n = 'int', \
                   b = { type = 'int', since = '2024-03-26', default = 7 }";
    let before = Feed { columns, ..FEED };
    before.gives("day,n\nD,1\n", &["NULL|1|7"]);
    before.gives("day,n\nday,n,a\nD,1,2\n", &["2|1|7"]);
    before.gives("day,n,a\nD,1,2\n", &["2|1|7"]);
    Feed { path: JSON, ..before }.gives(r#"{"day": "2024-03-25", "n": 1}"#, &["NULL|1|7"]);
    for source in ["header = false", "header = false, delimiter = ','"] {
        Feed { source, ..before }.gives("D,1\n", &["NULL|1|7"]);
        Feed { source, ..before }.gives("D,2,1,3\n", &["2|1|3"]);
    }
    let after = Feed { day: "2024-03-26", ..before };
    after.refuses("day,n,a\nD,1,2\n", &["lacks the column `b`"]);
    after.rejects("day,n,a,b\nD,1,,\n", "required");
    Feed { table: "key = 'a'", ..before }.refuses("", &["every row needs `a`", "`default`"]);
}
