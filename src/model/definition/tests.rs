use super::*;
use crate::model::Selection;

const FILE: &str = r#"
[dimension.dim_tree]
source = { path = "trees/{date}.csv" }
key = ["id"]
surrogate_key = "tree_sk"
scd = 2
columns = { id = "int", name = { type = "varchar(5)", map = { a = "ash", o = "oak" } } }

[fact.sale]
source = { path = "sales.csv", filter = "amount > 0" }
date = "sold_on"
key = ["id"]

[fact.sale.columns]
sold_on = "date"
id = "int"
amount = "decimal(9,2)"
tax = { type = "decimal(9,2)", value = "round(amount * 0.19, 2)" }
tree_sk = { lookup = "dim_tree", on = ["tree"] }

[aggregate.sale_day]
from = "sale"
group_by = ["tree_sk"]
measures = { revenue = "sum(amount)", sales = "count(*)" }
"#;

fn read(text: &str) -> Warehouse {
    Warehouse::parse("flatload.toml".as_ref(), text, &Selection::default()).unwrap()
}

/// Lists the tables whose definitions an edit changes, and "days" if it changes which day a sale is on.
fn changed_by(old: &str, new: &str) -> Vec<String> {
    assert!(FILE.contains(old), "{old}");
    let [before, after] = [FILE, &FILE.replacen(old, new, 1)].map(read);
    let rows = |warehouse: &Warehouse, table| warehouse.definition(table).unwrap().rows;
    let tables = before.table_names().filter(|table| rows(&before, table) != rows(&after, table));
    let has_other_days = !before.definition("sale").unwrap().has_days_of(&after.definition("sale").unwrap());
    tables.chain(has_other_days.then_some("days")).map(str::to_owned).collect()
}

/// Journals hold these hashes. If one changes, every warehouse looks edited after an upgrade.
#[test]
fn the_hashes_are_those_that_are_stored() {
    let warehouse = read(FILE);
    let start = |hash: &str| hash[..12].to_owned();
    let mut hashes: Vec<_> =
        warehouse.table_names().map(|table| start(&warehouse.definition(table).unwrap().rows)).collect();
    hashes.push(warehouse.definition("sale").unwrap().days.unwrap());
    hashes.push(start(&warehouse.fingerprint()));
    assert_eq!(
        hashes,
        ["6d80c18fc777", "024a435dfe32", "31b12137665b", "2bdde09573ee0b72 UTC", "f2b39cab8f91"]
    );
}

#[test]
fn an_edit_that_changes_no_row_changes_no_definition() {
    for (old, new) in [
        ("trees/{date}.csv\"", "/srv/inbox/trees_{date}*.csv.gz\", max_rejects = 3, max_deleted = \"50%\""),
        ("a = \"ash\", o = \"oak\"", "o = \"oak\", a = \"ash\""),
        (
            "id = \"int\"\namount = \"decimal(9,2)\"",
            "amount = \"DECIMAL(9, 2)\"\nid = { type = \"int\", from = \"ID\" }",
        ),
        ("round(amount * 0.19, 2)", "ROUND( amount*0.19,2 )"),
        (
            "date = \"sold_on\"",
            "date = \"sold_on\"\npartition = \"month\"\nindexes = [[\"amount\"]]\nretention = \"2 years\"",
        ),
        (
            "key = [\"id\"]\n\n",
            "key = [\"id\"]\nchecks = [{ rule = \"amount < 99\", severity = \"warn\" }]\n",
        ),
        ("sum(amount)", "SUM( amount )"),
        ("[dimension", "[warehouse]\nrollback_depth = 9\ntimezone = \"UTC\"\n[dimension"),
    ] {
        assert_eq!(changed_by(old, new), [""; 0], "{new}");
    }
}

#[test]
fn an_edit_that_changes_rows_changes_the_definition_of_their_table_alone() {
    for (old, new, tables) in [
        ("0.19", "0.07", &["sale"][..]),
        ("sales.csv\"", "sales_{date}.csv\", decimal = \",\"", &["sale"]),
        ("amount > 0", "amount >= 0", &["sale"]),
        ("sales.csv\"", "sales.csv\", decimal = \",\"", &["sale"]),
        ("sales.csv\"", "sales.csv\", date_format = \"%d/%m/%Y\"", &["sale"]),
        ("on = [\"tree\"]", "on = [\"tree\"], missing = \"infer\"", &["sale"]),
        ("key = [\"id\"]\n\n", "key = [\"id\"]\nchecks = [{ rule = \"amount < 99\" }]\n", &["sale"]),
        ("sold_on = \"date\"", "sold_on = { type = \"date\", from = \"shipped_on\" }", &["sale", "days"]),
        ("[dimension", "[warehouse]\ntimezone = \"Europe/Berlin\"\n[dimension", &["sale", "days"]),
        ("\"oak\"", "\"elm\"", &["dim_tree"]),
        ("scd = 2", "scd = 1", &["dim_tree"]),
        ("sum(amount)", "sum(amount - tax)", &["sale_day"]),
        ("from = \"sale\"", "from = \"sale\"\nperiod = \"week\"", &["sale_day"]),
    ] {
        assert_eq!(changed_by(old, new), tables, "{new}");
    }
}
