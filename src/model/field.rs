//! One value that is taken from each row of input: read from a column, or derived from other such values.

use std::sync::Arc;

use chrono::NaiveDate;

use super::{ColumnType, DateStyle, Formula, Source};

#[derive(Clone, Debug)]
pub struct Field {
    /// Of the declared column that it serves, or else that of its input column.
    pub name: String,
    /// The names that its input column may have. The first that an input has counts.
    pub from: Vec<String>,
    /// Input of earlier days may lack the column.
    pub since: Option<NaiveDate>,
    pub kind: ColumnType,
    pub required: bool,
    pub dates: DateStyle,
    pub tidying: Tidying,
    /// In place of NULL, spelled as in clean input.
    pub default: Option<String>,
    pub derived: Option<Derived>,
    /// Whether only the inputs whose `filter` names it need to have it.
    pub is_for_filters: bool,
    /// Whether a lookup finds its member by it.
    pub is_for_lookup: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tidying {
    pub trim: bool,
    pub case: Option<Case>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Case {
    Upper,
    Lower,
}

#[derive(Clone, Debug)]
pub enum Derived {
    Computed(Formula),
    /// `code` has the fields that make up the code.
    Mapped {
        map: Arc<CodeMap>,
        code: Vec<usize>,
        unmapped: Unmapped,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unmapped {
    Reject,
    /// The code's last part.
    Keep,
    Null,
}

#[derive(Debug)]
pub struct CodeMap {
    /// For messages, such as "the map `countries`".
    pub title: String,
    /// How many parts each code has.
    pub width: usize,
    pub entries: MapEntries,
}

#[derive(Debug)]
pub enum MapEntries {
    Listed(Vec<(Vec<String>, String)>),
    /// Its first fields are the parts of the code, and then the value.
    Read(Box<Source>),
}

#[derive(Debug)]
pub struct Check {
    pub name: String,
    pub rule: Formula,
    /// Or else it only warns.
    pub rejects: bool,
}

impl Field {
    pub fn new(header: &str, kind: ColumnType) -> Self {
        Self {
            name: header.to_owned(),
            from: vec![header.to_owned()],
            since: None,
            kind,
            required: false,
            dates: DateStyle::default(),
            tidying: Tidying::default(),
            default: None,
            derived: None,
            is_for_filters: false,
            is_for_lookup: false,
        }
    }

    /// The present name of its input column.
    pub fn header(&self) -> &str {
        &self.from[0]
    }

    /// Whether its input column may have that name.
    pub fn is_read_from(&self, name: &str) -> bool {
        self.from.iter().any(|own| folded(own) == folded(name))
    }

    /// Whether input that reaches no further than that day may lack it.
    pub fn is_early(&self, last_day: NaiveDate) -> bool {
        self.since.is_some_and(|since| last_day < since)
    }

    /// Whether it is NULL for the days before `since`, even if it is `required`.
    pub fn starts_as_null(&self) -> bool {
        self.since.is_some() && self.default.is_none()
    }

    /// The fields that it is derived from.
    pub fn needs(&self) -> &[usize] {
        match &self.derived {
            None => &[],
            Some(Derived::Computed(formula)) => &formula.fields,
            Some(Derived::Mapped { code, .. }) => code,
        }
    }
}

/// What counts in the name of an input column.
pub fn folded(name: &str) -> String {
    name.trim().to_lowercase()
}

/// Whether two names of input columns differ in no more than case, spaces, hyphens and underscores.
pub fn are_alike(one: &str, other: &str) -> bool {
    spellings(one).into_iter().zip(spellings(other)).any(|(one, other)| one == other && !one.is_empty())
}

/// Three forms of a name, each looser than the last: `sale date`, `sale_date` and `saledate` for `Sale Date`.
pub fn spellings(name: &str) -> [String; 3] {
    let exact = folded(name);
    // At either end a hyphen is a minus, as in `amount-`.
    let inner = exact.trim_matches('-');
    let words = inner.split(|letter: char| letter.is_whitespace() || matches!(letter, '-' | '_'));
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    let minus = if inner.len() < exact.len() { "-" } else { "" };
    let (parted, joined) = (words.join("_") + minus, words.concat() + minus);
    [exact, parted, joined]
}
