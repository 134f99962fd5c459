//! Lays out the imported warehouse file: a heading, a section for each table, and the tables that are left out.

use super::LeftOut;
pub use super::toml::inline;
use super::toml::{File, Lines, Value, line, quoted};

/// One table's part of the file.
pub struct Section {
    pub kind: &'static str,
    pub name: String,
    /// This says why the table is taken for that kind.
    pub why: String,
    pub keys: Lines,
    /// An aggregate has its measures here.
    pub columns: Lines,
}

pub const DIMENSION: &str = "dimension";
pub const FACT: &str = "fact";
pub const AGGREGATE: &str = "aggregate";

const INTRODUCTION: &str = "\
Imported from the tables on the server. Check each comment, and fill in the path of each source, as in
sales/{date}.csv. Input columns are matched by name; `from` gives a column another. Business days are
those of UTC, unless [warehouse] has a `timezone`. Then:
  flatload init      # adds flatload's own tables, and records the rows that are there
  flatload verify --all
  flatload run --date DAY --check";

/// Writes the comments that open the file. `obstacles` is why `init` would refuse the tables, if it would.
pub fn heading(obstacles: Option<&str>) -> String {
    let mut file = File::default();
    INTRODUCTION.lines().for_each(|text| file.comment(text));
    if let Some(obstacles) = obstacles {
        file.comment("");
        file.comment("FIRST, `init` will say:");
        obstacles.lines().for_each(|text| file.comment(text));
    }
    file.to_string()
}

pub fn body(schema: Option<&str>, sections: &[Section], left_out: &[LeftOut]) -> String {
    let mut file = File::default();
    if let Some(schema) = schema {
        file.blank_line();
        file.table(&["warehouse"], "", &line("schema", &quoted(schema), ""));
    }
    for Section { kind, name, why, keys, columns } in sections {
        file.blank_line();
        file.table(&[kind, name], why, keys);
        file.blank_line();
        file.table(&[kind, name, if *kind == AGGREGATE { "measures" } else { "columns" }], "", columns);
    }
    if !left_out.is_empty() {
        file.blank_line();
        file.comment("Tables that are left out:");
    }
    for LeftOut { name, why } in left_out {
        file.comment(&format!("  {name}: {why}"));
    }
    file.to_string()
}

/// Returns a source's `path`, with a placeholder for what only the user knows.
pub fn path() -> (&'static str, Value) {
    ("path", quoted("..."))
}
