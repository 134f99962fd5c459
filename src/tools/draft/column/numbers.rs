//! What a column has shown under one setting of `decimal`.

use crate::model::{ColumnType, Value, Zone};
use crate::naming::is_identifier;
use crate::source::parsers::{Convention, Currency, Spelling};

/// A double keeps so many digits.
const DOUBLE_DIGITS: usize = 15;

#[derive(Clone, Copy, Default)]
pub struct Numbers {
    whole: usize,
    scale: usize,
    /// The most digits that one value has.
    digits: usize,
    has_exponent: bool,
    currency: Option<Currency>,
    /// The sum of the values in the file that is being read.
    pub sum: f64,
    pub range: Option<(f64, f64)>,
}

/// Whether the two read the column's values alike.
impl PartialEq for Numbers {
    fn eq(&self, other: &Self) -> bool {
        (self.whole, self.scale, self.sum) == (other.whole, other.scale, other.sum)
    }
}

pub fn size(text: &str, decimal: Option<char>) -> Option<f64> {
    read(text, decimal).map(|(size, ..)| size)
}

fn read(text: &str, decimal: Option<char>) -> Option<(f64, char, Option<Currency>)> {
    let spelling = Spelling { decimal, ..Spelling::plain(Zone::default()) };
    let Ok((Value::Double(size), shown)) = spelling.read(text, ColumnType::Double) else { return None };
    let mark = if let Some(Convention::DecimalMark(mark)) = shown.convention { mark } else { '.' };
    Some((size, mark, shown.currency))
}

impl Numbers {
    /// Takes in one more value. Returns `None` if the text is no number, or is of another currency.
    pub fn with(self, text: &str, decimal: Option<char>) -> Option<Self> {
        let (size, mark, currency) = match text.parse::<u32>() {
            Ok(small) => (small.into(), '.', (small > 0).then_some(Currency::NONE)),
            Err(_) => read(text, decimal)?,
        };
        let exponent =
            text.rsplit_once(['e', 'E']).and_then(|(rest, power)| Some((rest, power.parse::<isize>().ok()?)));
        let (mantissa, shift) = exponent.unwrap_or((text, 0));
        let (whole, fraction) = mantissa.split_once(mark).unwrap_or((mantissa, ""));
        let [whole, scale] = [whole, fraction].map(|part| part.bytes().filter(u8::is_ascii_digit).count());
        let (lowest, highest) = self.range.unwrap_or((size, size));
        let is_same_currency = self.currency.zip(currency).is_none_or(|(known, new)| known == new);
        is_same_currency.then(|| Self {
            whole: self.whole.max(whole.saturating_add_signed(shift)),
            scale: self.scale.max(scale.saturating_add_signed(shift.saturating_neg())),
            digits: self.digits.max(whole + scale),
            has_exponent: self.has_exponent || exponent.is_some(),
            currency: self.currency.or(currency),
            sum: self.sum + size,
            range: Some((lowest.min(size), highest.max(size))),
        })
    }

    /// Combines two readings, with room for the values under either.
    pub fn or(self, other: Self) -> Self {
        Self { whole: self.whole.max(other.whole), scale: self.scale.max(other.scale), ..self }
    }

    pub fn guess(self, name: &str) -> Option<(ColumnType, Option<&'static str>)> {
        let Self { whole, scale, digits, has_exponent, currency, .. } = self;
        let is_amount = currency.is_some_and(|currency| currency != Currency::NONE);
        let fits_decimal = scale <= 30 && whole.saturating_add(scale) <= 38;
        let needs_decimal = digits > DOUBLE_DIGITS && fits_decimal && whole <= 11;
        Some(match scale {
            _ if has_exponent && !needs_decimal => {
                (ColumnType::Double, Some("has exponents, so it is not exact"))
            }
            0 if whole > 18 => return None,
            0 if !is_amount && (whole > 6 || is_identifier(name)) => (ColumnType::Bigint, None),
            0 if !is_amount => (ColumnType::Int, None),
            _ if !fits_decimal => return None,
            _ => {
                let scale = scale.max(2).min(38 - whole);
                let precision = ((whole + 3).max(10) + scale).min(38);
                let comment = if is_amount {
                    "its currency sign is left out, and another one will refuse the day"
                } else {
                    "a value with more decimals will be rejected"
                };
                (ColumnType::Decimal { precision: precision as u8, scale: scale as u8 }, Some(comment))
            }
        })
    }
}
