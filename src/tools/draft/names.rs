//! Turns the names of files and of their columns into names that any server takes.

use std::collections::HashSet;
use std::path::Path;

use crate::model::{Compression, OWN_PREFIX, VALID_FROM, VALID_TO};

/// This length leaves room for a suffix, also where a server spells one letter with several bytes.
const MAX_BYTES: usize = 48;
/// Other words are quoted, but these the servers or flatload keep for columns of their own.
const RESERVED: [&str; 7] =
    ["rowid", "db_row_id", "db_trx_id", "db_roll_ptr", "fts_doc_id", VALID_FROM, VALID_TO];

/// The file's name without its extensions, or else its folder's.
pub fn title(path: &str) -> String {
    let path = Path::new(Compression::of_name(path).1);
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let stem = slug(name.rsplit_once('.').map_or(&name, |(stem, _)| stem));
    let folder = || slug(&path.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy());
    if stem.is_empty() { folder() } else { stem }
}

fn slug(text: &str) -> String {
    let lower = text.to_lowercase();
    let words = lower.split(|letter: char| !letter.is_alphanumeric() || letter.len_utf16() > 1);
    let slug = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
    slug[..slug.floor_char_boundary(MAX_BYTES)].trim_end_matches('_').to_owned()
}

/// The names that are given out, of tables or of one table's columns.
#[derive(Default)]
pub struct Names(HashSet<String>);

impl Names {
    /// Gives out a name that is as near to the wish as it can be. `kind` goes in front where the wish will not do as a
    /// name.
    pub fn give(&mut self, wish: &str, kind: &str) -> String {
        let mut name = slug(wish);
        if !name.starts_with(char::is_alphabetic)
            || format!("{name}_").starts_with(OWN_PREFIX)
            || RESERVED.contains(&name.as_str())
        {
            name = slug(&format!("{kind}_{name}"));
        }
        let numbered = (2..).map(|number| format!("{name}_{number}"));
        let mut choices = std::iter::once(name.clone()).chain(numbered);
        choices.find(|choice| self.0.insert(choice.to_uppercase())).expect("numbers do not run out")
    }

    pub fn release(&mut self, name: &str) {
        self.0.remove(&name.to_uppercase());
    }
}
