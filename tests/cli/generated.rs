//! The completions, the man pages and the JSON Schema that the binary generates.

use std::fs;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::common::{Outcome, flatload, with_file};
use crate::{DDL, SALES};

/// Judges a warehouse file by the schema, which the validator first checks against draft 7.
fn validator() -> impl Fn(&str) -> Result<(), String> {
    let schema: Value = with_file("", &["schema"]).exits(0).stdout.parse().unwrap();
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    compiler.add_resource("schema.json", schema).unwrap();
    let index = compiler.compile("schema.json", &mut schemas).unwrap();
    move |file| {
        let document = as_json(file.parse::<toml::Table>().unwrap().into());
        schemas.validate(&document, index).map_err(|error| format!("{error:#}"))
    }
}

/// As editors see it, to which a date is text.
fn as_json(value: toml::Value) -> Value {
    match value {
        toml::Value::Datetime(moment) => moment.to_string().into(),
        toml::Value::Array(items) => items.into_iter().map(as_json).collect(),
        toml::Value::Table(table) => table.into_iter().map(|(key, value)| (key, as_json(value))).collect(),
        plain => serde_json::to_value(plain).unwrap(),
    }
}

#[test]
fn the_schema_accepts_every_example() {
    let (validate, root) = (validator(), glob::Pattern::escape(env!("CARGO_MANIFEST_DIR")));
    let files: Vec<_> =
        glob::glob(&format!("{root}/schemas/**/*.toml")).unwrap().map(Result::unwrap).collect();
    assert!(files.len() >= 4);
    for file in files {
        assert_eq!(validate(&fs::read_to_string(&file).unwrap()), Ok(()), "{}", file.display());
    }
}

#[test]
fn the_schema_and_flatload_agree_on_loose_spellings_and_on_typos() {
    let (validate, source) = (validator(), "path = \"sales/{date}.csv\"");
    let with_source = |keys: &str| (source, format!("{source}, {keys}"));
    let first = |lines: &str| ("[dimension.dim_customer]", format!("{lines}\n[dimension.dim_customer]"));
    let other = |old, new: &str| (old, new.to_owned());
    let right = [
        other("scd = 2", "scd = '${SCD:-2}'\npartition = ' Month'\nretention = '2 Years'"),
        other("key = [\"sale_id\"]", "key = 'sale_id'\nchecks = { rule = 'amount > 0', severity = 'warn' }"),
        other("decimal(12,2)", "DECIMAL( 12, 2 )"),
        other("\"varchar(1)\"", "{ type = 'text', scd = 3, trim = 'true', map = { A = 1 } }"),
        other("[[\"customer_sk\"], ", "[{ columns = 'customer_sk', bitmap = true }, "),
        with_source("max_rejects = '0.5 %', skip_lines = '2', null = ['-', 0], header = true, decimal = ','"),
        with_source("control = { path = 'c/{date}.csv', rows = 'n', sums = { amount = 'total' } }"),
        first("[dimension.dim_date]\ncalendar = { from = 2024-01-01, to = '2024-12-31' }"),
        first(
            "[profile.night]\nrollback_depth = 0\nvars = { A = 1, B = 'b' }\n[map.m]\ncodes = { a.b = 'c' }",
        ),
    ];
    let wrong = [
        other("[fact.fact_sales]", "[facts.fact_sales]"),
        other("surrogate_key", "surogate_key"),
        other("scd = 2", "scd = 3"),
        other("\"changes\"", "\"chnages\""),
        other("varchar(60)", "varhcar(60)"),
        other("varchar(60)", "varchar"),
        other("\"int\"", "{ type = 'int', scd = 1 }"),
        other("on = [\"customer_id\"]", "on = ['customer_id'], missing = 'ignore'"),
        other("date = \"sale_date\"", ""),
        other("[[\"customer_sk\"], [\"product_sk\"]]", "['customer_sk']"),
        other("group_by", "retention = '13 moons'\ngroup_by"),
        with_source("delimeter = ';'"),
        with_source("max_rejects = 'many'"),
        with_source("skip_lines = 101"),
        with_source("max_deleted = 5"),
        first("[warehouse]\nvars = { A = 1 }"),
    ];
    for (edits, is_right) in [(&right[..], true), (&wrong, false)] {
        for (old, new) in edits {
            let file = SALES.replacen(old, new, 1);
            assert_ne!(file, SALES);
            assert_eq!(validate(&file).is_ok(), is_right, "{new}: {:?}", validate(&file));
            with_file(file, DDL).exits(if is_right { 0 } else { 2 });
        }
    }
}

#[test]
fn bash_completes_commands_flags_and_their_values() {
    let script = with_file("", &["completions", "bash"]).exits(0).stdout;
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("script"), script).unwrap();
    let ask = r#"source ./script; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                 _flatload flatload "${COMP_WORDS[COMP_CWORD]}" "${COMP_WORDS[COMP_CWORD - 1]}"; echo "${COMPREPLY[*]}""#;
    for (typed, offered) in [
        ("flatload ben", "bench"),
        ("flatload status --max-a", "--max-age"),
        ("flatload rejects retry --var-", "--var-file"),
        ("flatload run --log-format j", "json"),
    ] {
        let mut bash = Command::new("bash");
        let output =
            bash.current_dir(&folder).args(["-c", ask, "bash"]).args(typed.split(' ')).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout).trim(), offered, "{output:?}");
    }
    for shell in ["zsh", "fish", "elvish", "powershell"] {
        with_file("", &["completions", shell]).exits(0).prints(&["metrics-file"]).never_shows("bench-day");
    }
}

#[test]
fn every_man_page_is_reached_from_the_first_and_has_examples() {
    let folder = TempDir::new().unwrap();
    let outcome = Outcome::of(flatload(folder.path()).args(["man", "man1", "--json"])).ends("ok");
    let link = regex::Regex::new(r"(?m)^(flatload[-\w]+)\(1\)$").unwrap();
    let (mut reached, mut waiting) = (Vec::new(), vec!["flatload.1".to_owned()]);
    while let Some(name) = waiting.pop() {
        let page = fs::read_to_string(folder.path().join("man1").join(&name)).unwrap().replace("\\-", "-");
        assert!(page.contains(".SH EXAMPLE") && page.contains("--metrics-file"), "{page}");
        waiting.extend(link.captures_iter(&page).map(|found| format!("{}.1", &found[1])));
        reached.push(name);
    }
    assert!(reached.contains(&"flatload-rejects-retry.1".into()));
    assert_eq!(reached.len(), outcome.json()["pages"].as_array().unwrap().len());
}
