//! Guesses -> TOML with comments.

use super::LeftOut;
use super::toml::{comment, key, line, quoted};

/// One table's part of the file.
pub struct Section {
    pub kind: &'static str,
    pub name: String,
    /// Why it is taken for that kind.
    pub why: String,
    /// Whole lines, as is `columns`.
    pub keys: String,
    /// Or an aggregate's measures.
    pub columns: String,
}

pub const DIMENSION: &str = "dimension";
pub const FACT: &str = "fact";
pub const AGGREGATE: &str = "aggregate";

pub fn heading(obstacles: Option<&str>) -> String {
    let mut text = "\
# Imported from the tables on the server. Check each comment, and fill in the path of each source, as in
# sales/{date}.csv. Input columns are matched by name; `from` gives a column another. Business days are
# those of UTC, unless [warehouse] has a `timezone`. Then:
#   flatload init      # adds flatload's own tables, and records the rows that are there
#   flatload verify --all
#   flatload run --date DAY --check
"
    .to_owned();
    if let Some(obstacles) = obstacles {
        text += "#\n# FIRST, `init` will say:\n";
        text.extend(obstacles.lines().map(comment));
    }
    text
}

pub fn body(schema: Option<&str>, sections: &[Section], left_out: &[LeftOut]) -> String {
    let mut text = String::new();
    text.extend(schema.map(|schema| format!("\n[warehouse]\n{}", line("schema", &quoted(schema), ""))));
    for Section { kind, name, why, keys, columns } in sections {
        let (title, list) =
            (format!("{kind}.{}", key(name)), if *kind == AGGREGATE { "measures" } else { "columns" });
        text += &format!("\n[{title}]  {}{keys}\n[{title}.{list}]\n{columns}", comment(why));
    }
    text.extend((!left_out.is_empty()).then_some("\n# Tables that are left out:\n"));
    text.extend(left_out.iter().map(|LeftOut { name, why }| comment(&format!("  {name}: {why}"))));
    text
}

/// From keys and their values in TOML.
pub fn inline<'a>(entries: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let entries: Vec<_> = entries.into_iter().map(|(key, value)| format!("{key} = {value}")).collect();
    format!("{{ {} }}", entries.join(", "))
}

/// Stands for the path that only the user knows.
pub fn path() -> (&'static str, String) {
    ("path", quoted("..."))
}
