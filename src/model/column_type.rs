//! The types that a column may have.

use std::fmt;
use std::str::FromStr;

use super::closest;

/// Oracle allows a number this many digits.
pub const MAX_PRECISION: u8 = 38;
/// MySQL allows a number this many decimals.
pub const MAX_SCALE: u8 = 30;
/// This many characters fit MySQL's row, at four bytes each.
const MAX_VARCHAR: u32 = 16_383;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnType {
    Int,
    Bigint,
    Decimal {
        precision: u8,
        scale: u8,
    },
    Double,
    Varchar(u32),
    Date,
    Timestamp,
    Bool,
    /// A date that the table holds as the number YYYYMMDD.
    DayNumber,
    /// Text of any length.
    LongText,
}

impl ColumnType {
    /// The bytes that a value takes in the loader, if a text is half as long as it may be.
    pub fn usual_bytes(self) -> u64 {
        if let Self::Varchar(length) = self { u64::from(length) / 2 + 2 } else { 18 }
    }

    /// This has one of each type, for an editor to offer.
    pub(super) const SAMPLES: [Self; 10] = [
        Self::Int,
        Self::Bigint,
        Self::Decimal { precision: 12, scale: 2 },
        Self::Double,
        Self::Varchar(60),
        Self::LongText,
        Self::Date,
        Self::DayNumber,
        Self::Timestamp,
        Self::Bool,
    ];

    pub fn is_exact_number(self) -> bool {
        matches!(self, Self::Int | Self::Bigint | Self::Decimal { .. })
    }

    pub fn is_number(self) -> bool {
        self.is_exact_number() || self == Self::Double
    }

    pub fn is_text(self) -> bool {
        matches!(self, Self::Varchar(_) | Self::LongText)
    }

    pub fn is_temporal(self) -> bool {
        matches!(self, Self::Date | Self::Timestamp | Self::DayNumber)
    }

    /// Returns the type of the day that a value of this temporal type falls on.
    pub fn of_day(self) -> Self {
        if self == Self::DayNumber { self } else { Self::Date }
    }
}

impl FromStr for ColumnType {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let compact: String = text.split_whitespace().collect::<String>().to_lowercase();
        let (name, sizes) = match compact.strip_suffix(')').and_then(|open| open.split_once('(')) {
            Some((name, sizes)) => (name, sizes.split(',').map(|size| size.parse::<u32>().ok()).collect()),
            None => (compact.as_str(), Vec::new()),
        };
        let decimal = |precision: u32, scale: u32| match (u8::try_from(precision), u8::try_from(scale)) {
            (Ok(precision @ 1..=MAX_PRECISION), Ok(scale @ ..=MAX_SCALE)) if scale <= precision => {
                Ok(Self::Decimal { precision, scale })
            }
            _ => Err(format!(
                "a decimal has 1 to {MAX_PRECISION} digits, at most {MAX_SCALE} of them after the point"
            )),
        };
        match (name, sizes.as_slice()) {
            ("int", []) => Ok(Self::Int),
            ("bigint", []) => Ok(Self::Bigint),
            ("double", []) => Ok(Self::Double),
            ("date", []) => Ok(Self::Date),
            ("timestamp", []) => Ok(Self::Timestamp),
            ("bool", []) => Ok(Self::Bool),
            ("yyyymmdd", []) => Ok(Self::DayNumber),
            ("text", []) => Ok(Self::LongText),
            ("decimal", &[Some(precision)]) => decimal(precision, 0),
            ("decimal", &[Some(precision), Some(scale)]) => decimal(precision, scale),
            ("varchar", &[Some(length @ 1..=MAX_VARCHAR)]) => Ok(Self::Varchar(length)),
            ("varchar", [Some(_)]) => Err(format!("a varchar holds 1 to {MAX_VARCHAR} characters")),
            _ => Err(suggestion(name)),
        }
    }
}

fn suggestion(name: &str) -> String {
    const SPELLINGS: [(&str, &[&str]); 10] = [
        ("int", &["int", "integer", "smallint", "tinyint"]),
        ("bigint", &["bigint", "long"]),
        ("decimal(12,2)", &["decimal", "number", "numeric", "money"]),
        ("double", &["double", "float", "real"]),
        ("varchar(60)", &["varchar", "varchar2", "char", "string"]),
        ("text", &["text", "clob", "longtext"]),
        ("date", &["date"]),
        ("timestamp", &["timestamp", "datetime"]),
        ("yyyymmdd", &["yyyymmdd"]),
        ("bool", &["bool", "boolean"]),
    ];
    let near = closest(name, SPELLINGS.iter().flat_map(|(_, others)| others.iter().copied()));
    match SPELLINGS.iter().find(|(_, others)| near.is_some_and(|near| others.contains(&near))) {
        Some((right, _)) => format!("did you mean `{right}`?"),
        None => format!("the types are {}", SPELLINGS.map(|(right, _)| right).join(", ")),
    }
}

impl fmt::Display for ColumnType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int => f.write_str("int"),
            Self::Bigint => f.write_str("bigint"),
            Self::Decimal { precision, scale } => write!(f, "decimal({precision},{scale})"),
            Self::Double => f.write_str("double"),
            Self::Varchar(length) => write!(f, "varchar({length})"),
            Self::Date => f.write_str("date"),
            Self::Timestamp => f.write_str("timestamp"),
            Self::Bool => f.write_str("bool"),
            Self::DayNumber => f.write_str("yyyymmdd"),
            Self::LongText => f.write_str("text"),
        }
    }
}
