//! The fields of a DBF record, and their bytes as text.

use std::ops::Range;

use super::code_page::CodePage;
use crate::error::Complaint;
use crate::source::formats::typed::Values;

pub const DESCRIPTOR: usize = 32;
/// The Julian day of 1970-01-01.
const EPOCH: i64 = 2_440_588;

pub struct Field {
    pub name: Vec<u8>,
    kind: u8,
    pub place: Range<usize>,
    /// Visual FoxPro keeps these two bits in a hidden field. They say whether this field is NULL, and whether its last
    /// byte is its length.
    null_bit: Option<usize>,
    short_bit: Option<usize>,
}

/// Reads the fields' descriptors, which are Visual FoxPro's if `is_fox`. Returns `None` unless the fields fill a record
/// of `length` bytes.
pub fn fields(descriptors: &[u8], length: usize, is_fox: bool) -> Option<Vec<Field>> {
    let descriptors = descriptors.chunks_exact(DESCRIPTOR).take_while(|about| about[0] != b'\r');
    // Clipper keeps the high byte of a long text's width where numbers have their decimals.
    [false, true].into_iter().find_map(|has_long_texts| {
        let mut fields = Vec::new();
        let mut end = 1;
        let mut bits = 0..;
        for about in descriptors.clone() {
            let kind = about[11];
            let width =
                u16::from_le_bytes([about[16], if has_long_texts && kind == b'C' { about[17] } else { 0 }]);
            let place = end..end + usize::from(width);
            end = place.end;
            let mut bit = |has_one: bool| (is_fox && has_one).then(|| bits.next()).flatten();
            let short_bit = bit(matches!(kind, b'V' | b'Q'));
            let null_bit = bit(about[18] & 2 != 0);
            let name = about[..11].iter().copied().take_while(|byte| *byte != 0).collect();
            fields.push(Field { name, kind, place, null_bit, short_bit });
        }
        (end == length).then_some(fields)
    })
}

impl Field {
    pub fn holds_flags(&self) -> bool {
        self.kind == b'0'
    }

    pub fn is_text(&self) -> bool {
        matches!(self.kind, b'C' | b'V')
    }

    /// Says what the field holds, if that cannot be read.
    pub fn obstacle(&self, is_fox: bool) -> Option<String> {
        match (self.kind, self.place.len()) {
            (b'C' | b'N' | b'F' | b'L', _) | (b'D', 8) => None,
            (b'V', 1..) | (b'I', 4) | (b'Y' | b'B' | b'T', 8) if is_fox => None,
            (b'M', _) => Some("a memo, whose text is in another file,".into()),
            (kind, _) => Some(format!("a field of the type `{}`", kind.escape_ascii())),
        }
    }

    /// Adds the field's value in this record to `out`. Fails if its text cannot be decoded.
    pub fn push(
        &self,
        record: &[u8],
        flags: &[u8],
        page: CodePage,
        out: &mut Values,
    ) -> Result<(), Complaint> {
        let is_set = |bit: Option<usize>| {
            bit.is_some_and(|bit| flags.get(bit / 8).is_some_and(|byte| byte >> (bit % 8) & 1 == 1))
        };
        let bytes = &record[self.place.clone()];
        let filled =
            &bytes[..bytes.iter().rposition(|byte| !matches!(byte, b' ' | 0)).map_or(0, |last| last + 1)];
        let binary = || bytes.iter().rev().fold(0, |number, byte| number << 8 | i64::from(*byte));
        match (self.kind, filled.trim_ascii_start()) {
            _ if is_set(self.null_bit) => out.null(),
            (b'C', _) => out.text(&page.decode(filled)?),
            (b'V', _) if is_set(self.short_bit) => {
                match bytes.split_last().and_then(|(length, rest)| rest.get(..usize::from(*length))) {
                    Some(text) => out.text(&page.decode(text)?),
                    None => out.flaw("claims to be longer than its field"),
                }
            }
            (b'V', _) => out.text(&page.decode(bytes)?),
            (b'I', _) => out.whole(binary() as i32),
            (b'Y', _) => out.scaled(binary().into(), 4),
            (b'B', _) => out.float(f64::from_bits(binary().cast_unsigned()), f64::MANTISSA_DIGITS),
            (_, []) | (b'L', b"?") | (b'D', b"00000000") | (b'N' | b'F', b".") => out.null(),
            (b'T', _) => {
                let days = (binary() & 0xFFFF_FFFF) - EPOCH;
                let milliseconds = binary() >> 32;
                // FoxPro has only whole seconds, and often writes them a millisecond short.
                let milliseconds = milliseconds + i64::from(milliseconds % 1000 == 999);
                match milliseconds {
                    0..=86_400_000 => out.moment(
                        days * 86_400 + milliseconds / 1000,
                        (milliseconds % 1000) as u32 * 1_000_000,
                        false,
                    ),
                    _ => out.flaw("has no time of day"),
                }
            }
            (b'L', b"T" | b"t" | b"Y" | b"y" | b"1") => out.shown(true),
            (b'L', b"F" | b"f" | b"N" | b"n" | b"0") => out.shown(false),
            (b'D', digits @ [_, _, _, _, _, _, _, _]) if digits.iter().all(u8::is_ascii_digit) => {
                let [year, month, day] =
                    [&digits[..4], &digits[4..6], &digits[6..]].map(<[u8]>::escape_ascii);
                out.shown(format_args!("{year}-{month}-{day}"));
            }
            (b'N' | b'F', text) if text.contains(&b'*') => {
                out.flaw("is stars: the number was too wide for its field")
            }
            // A field has no groups, so a comma is the writer's decimal mark.
            (b'N' | b'F', text) if text.iter().all(|byte| b"0123456789+-.,eE".contains(byte)) => {
                out.number(String::from_utf8_lossy(text).replace(',', "."));
            }
            (kind, text) => out.flaw(format_args!(
                "is `{}`, which no field of the type `{}` holds",
                text.escape_ascii(),
                char::from(kind)
            )),
        }
        Ok(())
    }
}
