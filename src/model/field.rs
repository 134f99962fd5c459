//! One value that is taken from each row of input: read from a column, or derived from other such values.

use std::sync::Arc;

use chrono::NaiveDate;

use super::{ColumnType, DateStyle, Formula, Source};

#[derive(Clone, Debug)]
pub struct Field {
    /// This is the name of the declared column that the field serves, or else the name of its input column.
    pub name: String,
    /// The input column may have any of these names. The first that an input has is used.
    pub from: Vec<String>,
    /// Input of the days before this one may lack the column.
    pub since: Option<NaiveDate>,
    pub kind: ColumnType,
    pub required: bool,
    pub dates: DateStyle,
    pub tidying: Tidying,
    /// This value takes the place of NULL. It is spelled as in clean input.
    pub default: Option<String>,
    pub derived: Option<Derived>,
    /// If this is set, only the inputs whose `filter` names the field need to have its column.
    pub is_for_filters: bool,
    /// This is set where a lookup finds its member by the field.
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
    /// The value is looked up in a map. `code` has the positions of the fields that make up the code.
    Mapped {
        map: Arc<CodeMap>,
        code: Vec<usize>,
        unmapped: Unmapped,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unmapped {
    Reject,
    /// The code's last part becomes the value.
    Keep,
    Null,
}

#[derive(Debug)]
pub struct CodeMap {
    /// Messages call the map by this, such as "the map `countries`".
    pub title: String,
    /// How many parts each code has.
    pub width: usize,
    pub entries: MapEntries,
}

#[derive(Debug)]
pub enum MapEntries {
    Listed(Vec<(Vec<String>, String)>),
    /// The source's first fields are the parts of the code, and the next is the value.
    Read(Box<Source>),
}

#[derive(Debug)]
pub struct Check {
    pub name: String,
    pub rule: Formula,
    /// A check that does not reject a failing row only warns of it.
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

    /// Returns the present name of the field's input column.
    pub fn header(&self) -> &str {
        &self.from[0]
    }

    /// Tells whether the field's input column may have this name.
    pub fn is_read_from(&self, name: &str) -> bool {
        self.from.iter().any(|known| folded(known) == folded(name))
    }

    /// Tells whether input that ends on `last_day` may lack the column, because that is before `since`.
    pub fn is_early(&self, last_day: NaiveDate) -> bool {
        self.since.is_some_and(|since| last_day < since)
    }

    /// Tells whether the field is NULL for the days before `since`, even if it is `required`.
    pub fn starts_as_null(&self) -> bool {
        self.since.is_some() && self.default.is_none()
    }

    /// Returns the positions of the fields that this one is derived from.
    pub fn needs(&self) -> &[usize] {
        match &self.derived {
            None => &[],
            Some(Derived::Computed(formula)) => &formula.fields,
            Some(Derived::Mapped { code, .. }) => code,
        }
    }
}

/// Returns the form in which names of input columns are compared: in lower case, and without outer spaces.
pub fn folded(name: &str) -> String {
    name.trim().to_lowercase()
}

/// Tells whether two names of input columns differ in no more than case, spaces, hyphens and underscores.
pub fn are_alike(one: &str, other: &str) -> bool {
    spellings(one).into_iter().zip(spellings(other)).any(|(one, other)| one == other && !one.is_empty())
}

/// Returns three forms of a name, each looser than the last: `sale date`, `sale_date` and `saledate` for `Sale Date`.
pub fn spellings(name: &str) -> [String; 3] {
    let exact = folded(name);
    // At either end a hyphen is a minus, as in `amount-`.
    let inner = exact.trim_matches('-');
    let words = inner.split(|letter: char| letter.is_whitespace() || matches!(letter, '-' | '_'));
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    let minus = if inner.len() < exact.len() { "-" } else { "" };
    let parted = words.join("_") + minus;
    let joined = words.concat() + minus;
    [exact, parted, joined]
}
