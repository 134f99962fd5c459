//! The names of tables and columns: which are allowed, and finding the one that a key refers to.

use std::collections::HashSet;

use crate::error::{Error, Result};
use crate::model::document::{Node, Spanned, advice};
use crate::model::{Column, OWN_PREFIX};

/// MySQL allows this many characters in a name.
pub const MAX_LENGTH: usize = 64;
/// Oracle allows 1,000 columns, and stages add a few.
const MAX_NAMES: usize = 990;

/// Names that must differ by more than case, since some servers ignore it.
pub struct Names {
    kind: &'static str,
    taken: HashSet<String>,
}

impl Names {
    pub fn new(kind: &'static str) -> Self {
        Self { kind, taken: HashSet::new() }
    }

    pub fn reserve(&mut self, name: &str) {
        self.taken.insert(name.to_lowercase());
    }

    pub fn add_key(&mut self, node: &Node) -> Result<()> {
        self.add(node.key(), |problem, help| node.key_error(problem, help))
    }

    /// Fails if the name is not allowed or is taken. `error` makes the error from a problem and its remedy.
    pub fn add(&mut self, name: &str, error: impl Fn(String, String) -> Error) -> Result<()> {
        let kind = self.kind;
        let unfit = |rule: String| Err(error(format!("`{name}` cannot name a {kind}"), rule));
        let unprintable = |letter: char| letter.is_control() || letter.len_utf16() > 1;
        if name.is_empty() || name.chars().count() > MAX_LENGTH {
            unfit(format!("a name has 1 to {MAX_LENGTH} characters"))
        } else if name.trim() != name || name.contains(unprintable) {
            unfit("a name has no outer spaces, control characters or emoji".into())
        } else if name.to_lowercase().starts_with(OWN_PREFIX) {
            unfit(format!("names that start with `{OWN_PREFIX}` are flatload's own"))
        } else if !self.taken.insert(name.to_lowercase()) {
            Err(error(format!("there is already a {kind} named `{name}`"), "choose another name".into()))
        } else if self.taken.len() > MAX_NAMES {
            Err(error(format!("too many {kind}s"), format!("the limit is {MAX_NAMES}")))
        } else {
            Ok(())
        }
    }
}

/// Names one of flatload's own tables after a declared one. A name that would be too long ends in a hash.
pub fn internal_table_name(kind: &str, declared: &str) -> String {
    let name = format!("{OWN_PREFIX}{kind}{declared}");
    if name.chars().count() <= MAX_LENGTH {
        return name;
    }
    let hash = &blake3::hash(declared.as_bytes()).to_hex()[..8];
    format!("{name:.*}_{hash}", MAX_LENGTH - hash.len() - 1)
}

pub fn position_of(given: &Spanned<String>, columns: &[Column]) -> Result<usize> {
    let name = &given.value;
    columns.iter().position(|column| column.name.to_lowercase() == name.to_lowercase()).ok_or_else(|| {
        let names = columns.iter().map(|column| column.name.as_str());
        given.error(format!("there is no column `{name}`"), advice(name, names))
    })
}

/// Finds the positions of the listed columns, and fails if one is listed twice.
pub fn positions_of(items: &[Spanned<String>], columns: &[Column]) -> Result<Vec<usize>> {
    let mut positions = Vec::new();
    for item in items {
        let position = position_of(item, columns)?;
        if positions.contains(&position) {
            return Err(item.error(format!("`{}` is listed twice", columns[position].name), "list it once"));
        }
        positions.push(position);
    }
    Ok(positions)
}
