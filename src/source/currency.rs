//! The currency sign before or after an amount.

use std::fmt;

/// The cent's sign is left out, since it changes the unit.
const SIGNS: &str = "$€£¥￥＄￡₹₩￦₽₺₪₫₴₦₱₲₡₵₸₭₮₼₾฿";

/// A currency as it is written, such as `€`, or `$` with the letters of `HK$`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Currency {
    /// The letters before the sign, padded with zeros.
    letters: [u8; 3],
    sign: Option<char>,
}

impl Currency {
    /// The currency of a bare number.
    pub const NONE: Self = Self { letters: [0; 3], sign: None };

    /// Returns the currency, and the text without its sign and the spaces around that. A minus or a bracket may stand
    /// on either side of the sign.
    pub fn split_off(text: &str) -> Option<(Self, String)> {
        let (at, sign) = text.char_indices().find(|(_, letter)| SIGNS.contains(*letter))?;
        let start = &text[..at];
        let after = &text[at + sign.len_utf8()..];
        let before = start.trim_end_matches(|letter: char| letter.is_ascii_uppercase());
        let mut letters = [0; 3];
        letters.get_mut(..start.len() - before.len())?.copy_from_slice(&start.as_bytes()[before.len()..]);
        let has_digits = |text: &str| text.contains(|letter: char| letter.is_ascii_digit());
        let is_at_an_end = !(has_digits(before) && has_digits(after));
        is_at_an_end
            .then(|| (Self { letters, sign: Some(sign) }, [before.trim_end(), after.trim_start()].concat()))
    }
}

impl fmt::Display for Currency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let letters = String::from_utf8_lossy(&self.letters);
        match self.sign {
            Some(sign) => write!(f, "`{}{sign}`", letters.trim_end_matches('\0')),
            None => f.write_str("no currency sign"),
        }
    }
}
