//! Decodes a DBF file's bytes as text.

use crate::error::{Complaint, Symptom};
use std::borrow::Cow;

use encoding_rs::Encoding;
use yore::code_pages as dos;

#[derive(Clone, Copy)]
pub enum CodePage {
    Web(&'static Encoding),
    Dos(u16),
    /// Only ASCII can be read.
    Unknown,
}

impl CodePage {
    /// The code page that the header's language driver stands for.
    pub fn of_mark(mark: u8) -> Self {
        use encoding_rs::*;
        match mark {
            0x01 | 0x09 | 0x0B | 0x0D | 0x0F | 0x11 | 0x15 | 0x18 | 0x19 | 0x1B => Self::Dos(437),
            0x02 | 0x0A | 0x0E | 0x10 | 0x12 | 0x14 | 0x16 | 0x1A | 0x1D | 0x25 | 0x37 => Self::Dos(850),
            0x1F | 0x22 | 0x23 | 0x40 | 0x64 | 0x87 => Self::Dos(852),
            0x08 | 0x17 | 0x66 => Self::Dos(865),
            0x1C | 0x6C => Self::Dos(863),
            0x24 => Self::Dos(860),
            0x67 => Self::Dos(861),
            0x6A | 0x86 => Self::Dos(737),
            0x6B | 0x88 => Self::Dos(857),
            0x26 | 0x65 => Self::Web(IBM866),
            0x03 | 0x57..=0x59 => Self::Web(WINDOWS_1252),
            0x04 => Self::Web(MACINTOSH),
            0x13 | 0x7B => Self::Web(SHIFT_JIS),
            0x4D | 0x7A => Self::Web(GBK),
            0x4E | 0x79 => Self::Web(EUC_KR),
            0x4F | 0x78 => Self::Web(BIG5),
            0x50 | 0x7C => Self::Web(WINDOWS_874),
            0x7D => Self::Web(WINDOWS_1255),
            0x7E => Self::Web(WINDOWS_1256),
            0xC8 => Self::Web(WINDOWS_1250),
            0xC9 => Self::Web(WINDOWS_1251),
            0xCA => Self::Web(WINDOWS_1254),
            0xCB => Self::Web(WINDOWS_1253),
            0xCC => Self::Web(WINDOWS_1257),
            0xF0 => Self::Web(UTF_8),
            _ => Self::Unknown,
        }
    }

    /// Fails with a complaint whose subject is the place of the bytes in the file.
    pub fn decode(self, bytes: &[u8]) -> Result<Cow<'_, str>, Complaint> {
        let text = match self {
            Self::Web(encoding) => encoding.decode_without_bom_handling_and_without_replacement(bytes),
            Self::Dos(437) => Some(dos::CP437.decode(bytes)),
            Self::Dos(737) => Some(dos::CP737.decode(bytes)),
            Self::Dos(850) => Some(dos::CP850.decode(bytes)),
            Self::Dos(852) => Some(dos::CP852.decode(bytes)),
            Self::Dos(857) => dos::CP857.decode(bytes).ok(),
            Self::Dos(860) => Some(dos::CP860.decode(bytes)),
            Self::Dos(861) => Some(dos::CP861.decode(bytes)),
            Self::Dos(863) => Some(dos::CP863.decode(bytes)),
            Self::Dos(865) => Some(dos::CP865.decode(bytes)),
            Self::Dos(_) | Self::Unknown => {
                str::from_utf8(bytes).ok().filter(|text| text.is_ascii()).map(Cow::from)
            }
        };
        text.ok_or_else(|| {
            let cause = match self {
                Self::Web(encoding) => format!("is not valid {}", encoding.name()),
                Self::Dos(number) => format!("is not valid cp{number}"),
                Self::Unknown => "is not ASCII, and the file names no known code page".into(),
            };
            Complaint::new(cause)
                .with_remedy("set the source's `encoding`, for instance to \"cp850\" or \"windows-1252\"")
                .showing(Symptom::WrongEncoding)
        })
    }
}
