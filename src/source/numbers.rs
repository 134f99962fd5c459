//! Numbers and booleans as people write them. Nothing is rounded, and nothing ambiguous is guessed.

use super::cell::Spelling;
use super::currency::Currency;
use crate::error::Complaint;
use crate::model::{ColumnType, Misfit, Value, exact_number};

const GROUP_MARKS: [char; 8] = ['.', ',', ' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];
/// A spreadsheet shows 123456789012 as 1.23457E+11, and saves only that.
const ROUNDED_FROM: i32 = 11;
/// A format's own float has an exponent only where it may have lost digits, which is from 2^24 on.
const TYPED_ROUNDED_FROM: i32 = 7;
/// No exact type has so many digits.
const MAX_SHIFT: usize = 100;

#[derive(Debug, PartialEq)]
pub struct Number {
    pub value: Value<'static>,
    /// The decimal mark that the text shows or implies.
    pub mark: Option<char>,
    /// A bare zero has no currency.
    pub currency: Option<Currency>,
}

fn ambiguous() -> Complaint {
    Complaint::new("is ambiguous").with_remedy("set the source's `decimal` to \".\" or \",\"")
}

pub fn parse_bool(text: &str) -> Result<Value<'static>, Complaint> {
    let among = |words: [&str; 6]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    if among(["1", "true", "t", "yes", "y", "on"]) {
        Ok(Value::Int(1))
    } else if among(["0", "false", "f", "no", "n", "off"]) {
        Ok(Value::Int(0))
    } else {
        Err(Complaint::new("is not a bool").with_remedy("write true or false, yes or no, 1 or 0"))
    }
}

#[inline(always)]
pub fn parse_number(text: &str, kind: ColumnType, spelling: &Spelling) -> Result<Number, Complaint> {
    match plain_number(text, kind, spelling.decimal) {
        Some(number) => Ok(number),
        None => any_number(text, kind, spelling),
    }
}

/// Whether it is a number such as 2.500, whose point could just as well group thousands.
pub fn may_group_by_point(text: &str) -> bool {
    let unsigned = sign(text).1;
    unsigned.matches('.').count() == 1
        && ungroup(unsigned, '.').is_some_and(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()))
}

/// Most numbers are a few digits with at most a point, and fit. One pass reads those, several times as quickly.
#[inline(always)]
fn plain_number(text: &str, kind: ColumnType, decimal: Option<char>) -> Option<Number> {
    let mut units = 0_i64;
    let mut point = None;
    for (at, byte) in (0..).zip(Some(text).filter(|text| text.len() <= 18)?.bytes()) {
        match byte {
            b'0'..=b'9' => units = units * 10 + i64::from(byte - b'0'),
            b'.' if at > 0 && point.is_none() && decimal != Some(',') => point = Some(at + 1),
            _ => return None,
        }
    }
    let length = Some(text.len() as u8).filter(|length| *length > 0)?;
    let value = match (kind, point) {
        (ColumnType::Bigint, None) => Value::Int(units),
        (ColumnType::Int, None) if units <= i32::MAX.into() => Value::Int(units),
        (ColumnType::Decimal { precision, scale }, _) => {
            let (whole, decimals) = point.map_or((length, 0), |point: u8| (point - 1, length - point));
            if whole > precision - scale {
                return None;
            }
            let padding = scale.checked_sub(decimals)?;
            Value::Decimal { units: i128::from(units) * 10_i128.pow(padding.into()), scale }
        }
        _ => return None,
    };
    Some(Number { value, mark: point.map(|_| '.'), currency: (units != 0).then_some(Currency::NONE) })
}

fn any_number(text: &str, kind: ColumnType, spelling: &Spelling) -> Result<Number, Complaint> {
    let signed = if spelling.is_key { None } else { Currency::split_off(text) };
    match signed {
        // Few amounts have three decimals, so the sign itself is a reason to doubt that point.
        Some((_, bare)) if spelling.decimal.is_none() && may_group_by_point(&bare) => Err(ambiguous()),
        // A spreadsheet's accounting format writes zero so.
        Some((_, bare)) if bare == "-" => bare_number("0", kind, spelling),
        Some((currency, bare)) => {
            Ok(Number { currency: Some(currency), ..bare_number(&bare, kind, spelling)? })
        }
        None => bare_number(text, kind, spelling),
    }
}

fn bare_number(text: &str, kind: ColumnType, spelling: &Spelling) -> Result<Number, Complaint> {
    let decimal = spelling.decimal;
    let not_a_number = || match decimal {
        Some(mark) => Complaint::new(format!("is not a number with `decimal = \"{mark}\"`")),
        None => Complaint::new("is not a number"),
    };
    if text.ends_with(",-") || text.ends_with(".-") {
        return Err(Complaint::new("is ambiguous, since its dash may stand for no cents or for a minus")
            .with_remedy(
                "have it written with its decimals, or remove the dash with a `value` that uses `replace`",
            ));
    }
    let (negative, unsigned) = sign(text);
    let plain = unsigned.bytes().all(|byte| byte.is_ascii_digit());
    let (mantissa, exponent) = match unsigned.split_once(['e', 'E']) {
        Some((mantissa, exponent)) => (mantissa, Some(exponent.parse::<i32>().map_err(|_| not_a_number())?)),
        None => (unsigned, None),
    };
    let mark = match decimal {
        _ if plain => None,
        Some(mark) => Some(mark),
        None => decimal_mark(mantissa)?,
    };
    let (whole, fraction) = mark.and_then(|mark| mantissa.split_once(mark)).unwrap_or((mantissa, ""));
    let ungrouped;
    let whole = match whole.chars().find(|letter| !letter.is_ascii_digit()) {
        Some(_) if exponent.is_some() => return Err(not_a_number()),
        Some(group) => {
            ungrouped = ungroup(whole, group).ok_or_else(not_a_number)?;
            &ungrouped
        }
        None => whole,
    };
    let exact = match (kind, exact_number(negative, whole, fraction, kind), exponent) {
        (_, Err(Misfit::NotDigits), _) => return Err(not_a_number()),
        (ColumnType::Double, ..) => Ok(double(negative, whole, fraction, exponent.unwrap_or(0))?),
        (_, _, Some(exponent)) => {
            require_all_digits(exponent, kind, spelling)?;
            let (whole, fraction) = shifted(whole, fraction, exponent);
            exact_number(negative, &whole, &fraction, kind)
        }
        (_, exact, None) => exact,
    };
    let value = exact.map_err(|misfit| {
        let complaint = Complaint::new(match (misfit, kind) {
            (Misfit::TooLarge, _) => format!("is out of range for {kind}"),
            (_, ColumnType::Decimal { .. }) => format!("has more decimals than {kind} holds"),
            _ => format!("is not a whole number, as {kind} needs"),
        });
        let may_group = decimal.is_none() && !spelling.is_typed && may_group_by_point(text);
        if may_group && misfit != Misfit::TooLarge {
            complaint.with_remedy("if its point groups thousands, set the source's `decimal` to \",\"")
        } else {
            complaint
        }
    })?;
    let is_zero = whole.bytes().chain(fraction.bytes()).all(|digit| digit == b'0');
    Ok(Number { value, mark, currency: (!is_zero).then_some(Currency::NONE) })
}

/// Fails where an exponent may hide rounded digits, or may be a code such as 12E3.
fn require_all_digits(exponent: i32, kind: ColumnType, spelling: &Spelling) -> Result<(), Complaint> {
    let is_large = exponent >= if spelling.is_typed { TYPED_ROUNDED_FROM } else { ROUNDED_FROM };
    let needs = match kind {
        _ if spelling.is_key => "a key".to_owned(),
        ColumnType::Decimal { .. } if !is_large => return Ok(()),
        _ => kind.to_string(),
    };
    Err(Complaint::new("has an exponent, so digits may be lost")
        .with_remedy(format!("{needs} needs them all, so have it written in full")))
}

/// The digits before and after the point, once that has moved `exponent` places to the right.
fn shifted(whole: &str, fraction: &str, exponent: i32) -> (String, String) {
    let places = (exponent.unsigned_abs() as usize).min(MAX_SHIFT + whole.len());
    let zeros = "0".repeat(places);
    let digits = [&zeros, whole, fraction, &zeros].concat();
    let (whole, fraction) = digits.split_at(whole.len() + if exponent < 0 { 0 } else { 2 * places });
    (whole.to_owned(), fraction.to_owned())
}

/// Returns whether the number is negative, and its text without the sign. Ledgers also write a negative amount as `5-`
/// or `(5)`.
fn sign(text: &str) -> (bool, &str) {
    let negative = (text.strip_prefix(['-', '−']))
        .or_else(|| text.strip_suffix('-'))
        .or_else(|| text.strip_prefix('(')?.strip_suffix(')'));
    (negative.is_some(), negative.or(text.strip_prefix('+')).unwrap_or(text))
}

fn decimal_mark(mantissa: &str) -> Result<Option<char>, Complaint> {
    let Some(at) = mantissa.rfind(['.', ',']) else { return Ok(None) };
    let before = &mantissa[..at];
    let after = &mantissa[at + 1..];
    let (last, other) = if mantissa.as_bytes()[at] == b'.' { ('.', ',') } else { (',', '.') };
    let digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    if before.contains(last) {
        Ok(Some(other))
    } else if last == ',' && digits(before) && digits(after) && ungroup(mantissa, ',').is_some() {
        Err(ambiguous())
    } else {
        Ok(Some(last))
    }
}

/// Removes the marks between groups of digits. Groups are three digits, or two before the last one as in India.
fn ungroup(whole: &str, mark: char) -> Option<String> {
    let groups: Vec<_> = whole.split(mark).collect();
    let [first, middle @ .., last] = groups.as_slice() else { return None };
    let even =
        |size: usize| (1..=size).contains(&first.len()) && middle.iter().all(|group| group.len() == size);
    let valid =
        GROUP_MARKS.contains(&mark) && !first.starts_with('0') && last.len() == 3 && (even(3) || even(2));
    valid.then(|| groups.concat())
}

fn double(negative: bool, whole: &str, fraction: &str, exponent: i32) -> Result<Value<'static>, Complaint> {
    // Minus zero would differ from zero here, but not on the servers.
    if whole.bytes().chain(fraction.bytes()).all(|digit| digit == b'0') {
        return Ok(Value::Double(0.0));
    }
    match format!("{whole}.{fraction}e{exponent}").parse::<f64>() {
        Ok(size) if size.is_finite() && size != 0.0 => Ok(Value::Double(if negative { -size } else { size })),
        _ => Err("is out of range for double".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spelling(decimal: Option<char>) -> Spelling<'static> {
        Spelling { decimal, ..Spelling::plain(Default::default()) }
    }

    fn read(text: &str, kind: &str, decimal: Option<char>) -> String {
        parse_number(text, kind.parse().unwrap(), &spelling(decimal))
            .map_or_else(|reason| reason.to_string(), |read| read.value.to_string())
    }

    #[test]
    fn usual_spellings_give_the_exact_value() {
        for (text, expected) in [
            ("1.500", "1.50"),
            ("1,5", "1.50"),
            ("+.5", "0.50"),
            ("007.", "7.00"),
            ("-0.00", "0.00"),
            ("1,234.56", "1234.56"),
            ("1.234,56", "1234.56"),
            ("1 234,560", "1234.56"),
            ("1'234.56", "1234.56"),
            ("1,234,567", "1234567.00"),
            ("1.234.567", "1234567.00"),
            ("12,34,567.00", "1234567.00"),
            ("(12.50)", "-12.50"),
            ("12,50-", "-12.50"),
            ("0E-8", "0.00"),
            ("0e-2000000000", "0.00"),
            ("-125e-2", "-1.25"),
            ("1,2345678E7", "12345678.00"),
            ("-$7,971.39", "-7971.39"),
            ("$-7,971.39", "-7971.39"),
            ("($ 5.00)", "-5.00"),
            ("HK$(5)", "-5.00"),
            ("$ -", "0.00"),
            ("0,120", "0.12"),
            ("1234,500", "1234.50"),
            ("-1.234,50\u{a0}€", "-1234.50"),
        ] {
            assert_eq!(read(text, "decimal(12,2)", None), expected, "{text}");
        }
        assert_eq!(read("1,234", "int", Some('.')), "1234");
        assert_eq!(read("1.234", "int", Some(',')), "1234");
        assert_eq!(read("-1,5E3", "double", None), "-1500.0");
    }

    #[test]
    fn what_does_not_fit_says_why() {
        for (text, kind, reason) in [
            ("1.505", "decimal(12,2)", "more decimals"),
            ("1000", "decimal(5,2)", "out of range"),
            ("1.6", "int", "whole number"),
            ("2147483648", "int", "out of range"),
            ("9223372036854775808", "bigint", "out of range"),
            ("1.23457E+11", "bigint", "exponent"),
            ("1.200,-", "decimal(12,2)", "no cents"),
            ("1e3", "int", "exponent"),
            ("1.23457E+11", "decimal(20,2)", "exponent"),
            ("1e-3", "decimal(12,2)", "more decimals"),
            ("1e-2000000000", "decimal(12,2)", "more decimals"),
            ("1e10", "decimal(12,2)", "out of range"),
            ("€2.500", "decimal(12,3)", "`decimal`"),
            ("1.234", "int", "`decimal`"),
            ("1e400", "double", "out of range"),
            ("1e-400", "double", "out of range"),
            ("1,234", "decimal(12,3)", "`decimal`"),
        ] {
            assert!(read(text, kind, None).contains(reason), "{text}");
        }
        for text in [
            "12x", "-", ".", "--1", "1 2", "1,23,4.5", "1.2.3", "NaN", "inf", "0x10", "1e", "١٢", "(1", "e5",
            "$", "1$2", "$$1", "5¢", "$1€",
        ] {
            assert_eq!(read(text, "double", None), "is not a number", "{text}");
        }
        assert!(read("1.234E3", "double", Some(',')).contains("`decimal = \",\"`"));
        assert!(read("1,5", "decimal(12,2)", Some('.')).contains("`decimal = \".\"`"));
    }

    #[test]
    fn the_quick_way_reads_what_the_general_one_does() {
        let mut random = fastrand::Rng::with_seed(8);
        let mut quick = 0;
        for _ in 0..50_000 {
            let letters = (0..random.usize(..21))
                .map(|_| random.choice(b"00123456789999..,".iter()).map(|byte| char::from(*byte)));
            let text: String = letters.flatten().collect();
            let kind = random.choice([
                "int",
                "bigint",
                "decimal(5,2)",
                "decimal(38,30)",
                "decimal(20,0)",
                "decimal(3,3)",
            ]);
            let kind = kind.unwrap().parse().unwrap();
            let decimal = random.choice([None, Some('.'), Some(',')]).unwrap();
            if let Some(number) = plain_number(&text, kind, decimal) {
                assert_eq!(Ok(number), any_number(&text, kind, &spelling(decimal)), "{text} as {kind}");
                quick += 1;
            }
        }
        assert!(quick > 3000);
    }

    #[test]
    fn random_amounts_survive_every_convention() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..5000 {
            let units = random.i128(-999_999_999_999..=999_999_999_999) / 10_i128.pow(random.u32(0..12));
            let plain = Value::Decimal { units, scale: 2 }.to_string();
            let (group, mark) =
                random.choice([("", "."), ("", ","), (",", "."), (".", ","), (" ", ",")]).unwrap();
            let (whole, cents) = plain.trim_start_matches('-').split_once('.').unwrap();
            let groups: Vec<_> =
                whole.as_bytes().rchunks(3).rev().map(|bytes| str::from_utf8(bytes).unwrap()).collect();
            let text = format!("{}{}{mark}{cents}", if units < 0 { "-" } else { "" }, groups.join(group));
            assert_eq!(read(&text, "decimal(12,2)", None), plain, "{text}");
        }
    }
}
