use super::*;
use crate::model::{FIRST_DAY, Variables};

const SALES: &str = include_str!("../../../schemas/sales.toml");

fn parse(text: &str, selection: &Selection) -> Result<Warehouse> {
    Warehouse::parse(Path::new("flatload.toml"), text, selection)
}

fn variables(pairs: &[(&str, &str)]) -> Variables {
    pairs.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()
}

#[test]
fn a_mistake_points_at_its_line_and_suggests_the_fix() {
    for (right, wrong, help) in [
        ("indexes =", "indices =", "did you mean `indexes`?"),
        ("\"decimal(12,2)\"", "\"number(12,2)\"", "did you mean `decimal(12,2)`?"),
        ("lookup = \"dim_product\"", "lookup = \"dim_products\"", "did you mean `dim_product`?"),
        ("key = [\"sale_id\"]", "key = [\"saleid\"]", "did you mean `sale_id`?"),
        ("sum(amount)", "sum(amuont)", "did you mean `amount`?"),
        ("date = \"sale_date\"", "date = \"amount\"", "a date or timestamp column"),
        ("sales/{date}.csv", "C:\\in\\{date}.csv", "single quotes"),
        ("sales/{date}.csv", "${IN}/{date}.csv", "--var IN=value"),
        ("city =", "Name =", "choose another name"),
        ("city =", "valid_to =", "choose another name"),
        ("scd = 2", "scd = 4", "choose from `1`, `2`"),
        ("group_by = [\"product_sk\"]", "period = \"moth\"", "did you mean `month`?"),
        ("group_by = [\"product_sk\"]", "group_by = [\"City\"]", "write `customer_sk.city`"),
    ] {
        let line = SALES.lines().position(|line| line.contains(right)).unwrap() + 1;
        let message = parse(&SALES.replacen(right, wrong, 1), &Selection::default()).unwrap_err().to_string();
        assert!(
            message.contains(&format!("flatload.toml line {line}:")) && message.contains(help),
            "{message}"
        );
    }
}

#[test]
fn a_quoted_line_hides_its_password() {
    let text = format!("[warehouse]\nulr = \"mysql://etl:s3cr@t@db/dwh\"\n{SALES}");
    let message = parse(&text, &Selection::default()).unwrap_err().to_string();
    assert!(message.contains("mysql://etl:******@db/dwh"), "{message}");
}

#[test]
fn flags_beat_the_profile_which_beats_the_environment() {
    let text = SALES.replace("sales/", "${A}/${B}/${C}/${D:-d}/")
        + "[profile.night]\nvars = { A = \"profile\", B = \"profile\" }";
    let selection = Selection {
        profile: Some("night".into()),
        variables: variables(&[("A", "flag")]),
        environment: variables(&[("A", "env"), ("B", "env"), ("C", "env"), ("D", "")]),
    };
    let path = parse(&text, &selection).unwrap().facts[0].source.lacks(FIRST_DAY).unwrap();
    assert_eq!(path, Path::new("flag/profile/env/d/1900-01-01.csv"));
}

#[test]
fn damaged_files_give_a_pointer_and_no_panic() {
    let mut random = fastrand::Rng::with_seed(1);
    let letters: Vec<char> = SALES.chars().collect();
    let mut refused = 0;
    for _ in 0..2000 {
        let mut damaged = letters.clone();
        for _ in 0..random.usize(1..4) {
            let position = random.usize(..damaged.len());
            damaged[position] =
                random.choice(['"', '\n', '\r', '[', '}', 'é', '\\', '$', '.', '9', '\0']).unwrap();
        }
        if let Err(error) = parse(&damaged.iter().collect::<String>(), &Selection::default()) {
            assert!(error.to_string().starts_with("flatload.toml line "), "{error}");
            refused += 1;
        }
    }
    assert!(refused > 1500);
}

const CORRECTIONS: &str = include_str!("../../../schemas/corrections.toml");

#[test]
fn what_cannot_be_rolled_up_or_applied_by_key_is_refused_with_the_reason() {
    for (edits, reason) in [
        (&[("max(largest)", "max(revenue)")][..], "revenue"),
        (&[("priced = \"count(amount)\", ", "")], "the sum and the count"),
        (&[("count(amount)", "count(distinct amount)"), ("avg(amount)", "sum(priced)")], "distinct"),
        (&[("avg(amount)", "sum(revenue * 2)")], "arithmetic"),
        (&[("customer_sk.city", "amount")], "amount"),
        (&[("customer_sk.city", "customer_sk.ctiy")], "did you mean"),
        (&[("period = \"month\"", "period = \"week\"")], "week"),
        (&[("\"agg_day\"\nperiod = \"month", "\"agg_year\"\nperiod = \"month")], "circle"),
        (&[("key = [\"sale_id\"]", "")], "applied by key"),
        (&[("\"infer\"", "\"unknown\""), ("[\"sale_id\"]", "[\"customer_sk\"]")], "unknown members"),
    ] {
        let text = edits.iter().fold(CORRECTIONS.to_owned(), |text, (old, new)| text.replacen(old, new, 1));
        let message = parse(&text, &Selection::default()).unwrap_err().to_string();
        assert!(
            message.lines().filter(|line| !line.contains(" | ")).any(|line| line.contains(reason)),
            "{message}"
        );
    }
}

#[test]
fn a_setting_that_is_not_used_needs_no_variable() {
    let text = format!(
        "[warehouse]\ntimezone = '${{ZONE}}'\nurl = '${{URL}}'\nrollback_depth = 7\n\
         [profile.day]\ntimezone = '+02:00'\n\
         [profile.night]\nkeep_rejects = '${{KEPT}}'\nvars = {{ A = '${{B}}' }}\n{SALES}"
    );
    let warehouse = parse(&text, &Selection { profile: Some("day".into()), ..Selection::default() }).unwrap();
    assert_eq!(warehouse.timezone.to_string(), "+02:00");
    assert_eq!(warehouse.rollback_depth, 7);
    assert!(warehouse.url.unwrap().unwrap_err().to_string().contains("`URL` is not set"));
    assert!(parse(&text, &Selection::default()).unwrap_err().to_string().contains("`ZONE` is not set"));
}

#[test]
fn a_key_in_the_wrong_place_says_where_it_belongs() {
    let source = "{ path = \"sales/{date}.csv\" }";
    for (right, wrong, problem) in [
        (source, "[{ path = 'a' }, { path = 'b', min_rows = 1 }]", "`min_rows` holds for all"),
        (source, "{ query = 'select 1', sheet = 'a' }", "`sheet` is for files"),
        (source, "{ path = 'a.csv', url = 'u' }", "`url` is for a source with a `query`"),
        (source, "{ path = 'a.parquet', encoding = 'latin1' }", "`encoding` does not go with"),
        (
            source,
            "{ path = 'a', control = { query = 'select 1', rows = 'n', null = '-' } }",
            "`null` is for a",
        ),
        (source, "{ path = 'a', control = { path = 'c', rows = 'n', url = 'u' } }", "`url` is for a control"),
        ("\"varchar(1)\"", "{ type = 'text', store = false, scd = 1 }", "`scd` is of no use"),
        ("\"varchar(1)\"", "{ type = 'text', from = [['a', 'b']] }", "`from` must be text"),
    ] {
        assert!(SALES.contains(right), "{right}");
        let message = parse(&SALES.replacen(right, wrong, 1), &Selection::default()).unwrap_err().to_string();
        assert!(message.contains(problem), "{message}");
    }
}

#[test]
fn a_key_with_too_many_dots_is_refused_at_its_line() {
    let message =
        parse(&format!("\n\na{} = 1", ".a".repeat(200)), &Selection::default()).unwrap_err().to_string();
    assert!(message.starts_with("flatload.toml line 3: this is nested deeper"), "{message}");
}
