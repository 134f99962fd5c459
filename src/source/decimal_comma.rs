//! What shows that a text file comes from where `2.500` means two and a half thousand.

use super::cell::Spelling;
use super::numbers::parse_number;
use super::records::Cells;
use crate::model::{ColumnType, Zone};

/// Each of these functions returns words that complete "the file has".
pub fn sign_in_delimiter(delimiter: u8) -> Option<&'static str> {
    (delimiter == b';').then_some("`;` between its fields")
}

/// `kind` gives the type that a cell is declared as.
pub fn sign_in_record(cells: &Cells, kind: impl Fn(usize) -> Option<ColumnType>) -> Option<&'static str> {
    let mut all = cells.iter().enumerate();
    if cells.has_comma() && all.any(|(at, cell)| cell.contains(',') && shows_decimal_comma(cell, kind(at))) {
        return Some("numbers with a decimal comma");
    }
    let mut dotted = cells.iter().enumerate().filter(|(_, cell)| has_two_points(cell));
    dotted.find_map(|(at, cell)| {
        if is_day_with_points(cell) {
            Some("dates such as 25.03.2024")
        } else {
            (kind(at).is_some() && shows_decimal_comma(cell, kind(at))).then_some("numbers such as 1.234.567")
        }
    })
}

/// Whether the cell is a number with a decimal comma, perhaps followed by a unit. In a `varchar`, a comma may well part
/// a list, so it does not count.
fn shows_decimal_comma(cell: &str, kind: Option<ColumnType>) -> bool {
    let undecided = Spelling { decimal: None, ..Spelling::plain(Zone::default()) };
    let number = cell.trim_end_matches(|last: char| last.is_alphabetic() || last == '%').trim();
    !matches!(kind, Some(ColumnType::Varchar(_)))
        && parse_number(number, ColumnType::Double, &undecided).is_ok_and(|number| number.mark == Some(','))
}

/// Every cell comes by here, so its length and its first bytes decide for most.
fn has_two_points(cell: &str) -> bool {
    let bytes = cell.as_bytes().trim_ascii_start();
    bytes.len() >= 8 && bytes[1..5].contains(&b'.') && bytes.iter().filter(|byte| **byte == b'.').count() > 1
}

fn is_day_with_points(cell: &str) -> bool {
    let mut parts = cell.splitn(3, '.').map(str::trim);
    let [day, month, rest] = [(); 3].map(|()| parts.next().unwrap_or_default());
    let (year, after) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    let is_within = |digits: &str, most: u16| digits.parse().is_ok_and(|number| (1..=most).contains(&number));
    // A text such as 10.10.10.1 is an address, and no date.
    is_within(day, 31)
        && is_within(month, 12)
        && (year.len() == 4 || year.len() == 2 && !after.starts_with('.'))
}
