//! Cells of CSV files that stay text when a spreadsheet opens them.

use std::borrow::Cow;

/// Whether a spreadsheet would run it, or would if its leading apostrophes were taken for the escape.
fn needs_escape(cell: &str) -> bool {
    let is_number = cell.strip_prefix(['-', '+']).is_some_and(|digits| {
        !digits.is_empty() && digits.chars().all(|letter| letter.is_ascii_digit() || ".,".contains(letter))
    });
    let bare = cell.trim_start_matches('\'');
    !is_number
        && (bare.starts_with(['\t', '\r', '\n']) || bare.trim_start().starts_with(['=', '+', '-', '@']))
}

pub fn escaped(cell: &str) -> Cow<'_, str> {
    if needs_escape(cell) { format!("'{cell}").into() } else { cell.into() }
}

pub fn unescaped(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|rest| needs_escape(rest)).unwrap_or(cell)
}
