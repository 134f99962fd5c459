//! The cell formats of which the crate misjudges whether they show a date or a number.

use std::sync::LazyLock;

use calamine::{Data, ExcelDateTime, ExcelDateTimeType, Style};
use regex::Regex;

/// Text in quotes, a colour or a locale in brackets, an escaped character, the decimals of a second, and the sections
/// after the first.
static ASIDES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?s)"[^"]*"|\[[sS]+\]\.0+|\[[^\]]*\]|[\\_*].|[sS]\.0+|;.*"#).expect("a valid pattern")
});

#[derive(Clone, Copy)]
pub enum Correction {
    Number,
    Time(ExcelDateTimeType),
}

impl Correction {
    pub fn of(style: &Style) -> Option<Self> {
        let format = style.number_format.as_ref()?;
        match (format.format_id, format.format_code.as_str()) {
            // These are Thai Excel's own formats, which a workbook uses without spelling them out.
            (Some(79), "General") => Some(Self::Time(ExcelDateTimeType::TimeDelta)),
            (Some(71..=81), "General") => Some(Self::Time(ExcelDateTimeType::DateTime)),
            // Places for digits make it a number, whatever letters its currency has, as in `#,##0.00 DM`.
            (_, code) => {
                let bare = ASIDES.replace_all(code, "").replace("E+", "");
                let has_digits = bare.contains(['#', '0', '?'])
                    && !bare.contains(':')
                    && !bare.to_lowercase().contains("yy");
                (has_digits && bare.contains(char::is_alphabetic)).then_some(Self::Number)
            }
        }
    }

    pub fn apply(self, value: Data, is_1904: bool) -> Data {
        match (self, value) {
            (Self::Number, Data::DateTime(serial)) => Data::Float(serial.as_f64()),
            (Self::Time(kind), Data::Float(days)) => Data::DateTime(ExcelDateTime::new(days, kind, is_1904)),
            (Self::Time(kind), Data::Int(days)) => {
                Data::DateTime(ExcelDateTime::new(days as f64, kind, is_1904))
            }
            (_, value) => value,
        }
    }
}
