//! Blanks beside the delimiters. Where the header has them too, they belong to the layout and not to the values.

use std::borrow::Cow;

use super::records::{Cells, after_closing_quote, is_padding};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Padding {
    /// Whether cells have blanks at their start.
    pub before: bool,
    pub after: bool,
}

impl Padding {
    pub const BOTH: Self = Self { before: true, after: true };

    /// Finds the sides on which at least half of a header's delimiters have blanks. In aligned columns the widest name
    /// has none.
    pub fn of(header: &str, delimiter: u8) -> Self {
        let mut cells: Vec<_> = typed_cells(header, delimiter).collect();
        cells.retain(|cell| !cell.trim().is_empty());
        let Some(gaps) = cells.len().checked_sub(1).filter(|gaps| *gaps > 0) else { return Self::default() };
        let is_blank = |byte: Option<u8>| byte.is_some_and(|byte| is_padding(byte, delimiter));
        let before = cells[1..].iter().filter(|cell| is_blank(cell.bytes().next())).count();
        let after = cells[..gaps].iter().filter(|cell| is_blank(cell.bytes().next_back())).count();
        Self { before: 2 * before >= gaps, after: 2 * after >= gaps }
    }

    /// The record's cells, without their quotes and this padding.
    pub fn cells(self, record: &str, delimiter: u8) -> Cells {
        Cells::of(&self.remove(record, delimiter), delimiter)
    }

    /// The record as it would be without this padding.
    #[inline]
    pub fn remove(self, record: &str, delimiter: u8) -> Cow<'_, str> {
        if self == Self::default() {
            return record.into();
        }
        let bare = typed_cells(record, delimiter).map(|cell| {
            let cell = if self.before { cell.trim_start_matches(blanks(delimiter)) } else { cell };
            if self.after { cell.trim_end_matches(blanks(delimiter)) } else { cell }
        });
        bare.collect::<Vec<_>>().join(char::from(delimiter).encode_utf8(&mut [0; 4])).into()
    }
}

fn blanks(delimiter: u8) -> impl Fn(char) -> bool {
    move |letter| u8::try_from(letter).is_ok_and(|byte| is_padding(byte, delimiter))
}

/// The cells as they are typed, with their quotes. A quote may follow blanks.
fn typed_cells(record: &str, delimiter: u8) -> impl Iterator<Item = &str> {
    let mut rest = Some(record);
    std::iter::from_fn(move || {
        let text = rest?;
        let start = text.len() - text.trim_start_matches(blanks(delimiter)).len();
        let quoted = text[start..].starts_with('"').then(|| after_closing_quote(text.as_bytes(), start));
        let from = quoted.flatten().unwrap_or(start);
        let end = text[from..].find(char::from(delimiter)).map_or(text.len(), |at| from + at);
        rest = text.get(end + 1..);
        Some(&text[..end])
    })
}
