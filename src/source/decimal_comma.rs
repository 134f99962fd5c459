//! What shows that a text file comes from where `2.500` means two and a half thousand.

use super::cell::Spelling;
use super::numbers::parse_number;
use super::records::Cells;
use crate::model::{ColumnType, Zone};

/// Each sign reads on from "the file has".
pub fn sign_in_delimiter(delimiter: u8) -> Option<&'static str> {
    (delimiter == b';').then_some("`;` between its fields")
}

/// `is_text` says whether a cell is declared as text, in which a comma may well part a list.
pub fn sign_in_record(cells: &Cells, is_text: impl Fn(usize) -> bool) -> Option<&'static str> {
    if cells.iter().any(is_day_with_points) {
        return Some("dates such as 25.03.2024");
    }
    let has_mark =
        |(at, cell): (usize, &str)| cell.contains(',') && !is_text(at) && has_decimal_comma(cell.trim());
    (cells.has(b',') && cells.iter().enumerate().any(has_mark)).then_some("numbers with a decimal comma")
}

fn has_decimal_comma(cell: &str) -> bool {
    let undecided = Spelling { decimal: None, ..Spelling::plain(Zone::default()) };
    cell.ends_with(|last: char| !last.is_alphabetic())
        && parse_number(cell, ColumnType::Double, &undecided).is_ok_and(|number| number.mark == Some(','))
}

/// Every cell comes by here, so its length and its first bytes decide for most.
fn is_day_with_points(cell: &str) -> bool {
    let ([_, b'.', _, _, _, _, _, _, ..] | [_, _, b'.', _, _, _, _, _, ..]) =
        cell.as_bytes().trim_ascii_start()
    else {
        return false;
    };
    let mut parts = cell.splitn(3, '.').map(str::trim);
    let [day, month, rest] = [(); 3].map(|()| parts.next().unwrap_or_default());
    let year = rest.split([' ', 'T']).next().unwrap_or_default();
    let is_within = |digits: &str, most: u16| digits.parse().is_ok_and(|number| (1..=most).contains(&number));
    is_within(day, 31) && is_within(month, 12) && [2, 4].contains(&year.len()) && year.parse::<u16>().is_ok()
}
