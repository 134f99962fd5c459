//! One column: what its values mean, and a batch of them as text.

use bigdecimal::BigDecimal;
use bigdecimal::num_bigint::BigInt;
use chrono::NaiveTime;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type};
use parquet::column::page::PageReader;
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::{
    BoolType, ByteArrayType, DataType, DoubleType, FixedLenByteArrayType, FloatType, Int32Type, Int64Type,
    Int96Type,
};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::FileMetaData;
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};

use super::calendar;
use crate::model::Files;
use crate::source::formats::typed::Values;

const BILLION: i64 = 1_000_000_000;
/// Arrow's widest decimals have 76 digits in 32 bytes.
const MAX_SCALE: i32 = 76;
const MAX_DECIMAL_BYTES: usize = 32;

#[derive(Clone, Copy)]
pub enum Meaning {
    /// The values mean just what the physical type says.
    Plain,
    Unsigned,
    Decimal {
        scale: usize,
    },
    Date {
        is_legacy: bool,
    },
    Time {
        per_second: i64,
    },
    Timestamp {
        per_second: i64,
        is_instant: bool,
        is_legacy: bool,
    },
    Text,
    Uuid,
}

impl Meaning {
    /// Fails with what the column holds, if that cannot be read. Old writers give only the converted type.
    pub fn of(column: &ColumnDescriptor, file: &FileMetaData, files: &Files) -> Result<Self, &'static str> {
        use ConvertedType as Old;
        let is_legacy = calendar::is_legacy(file, column.physical_type() == Type::INT96);
        let instants = |per_second| Self::Timestamp { per_second, is_instant: true, is_legacy };
        let per_second = |unit: &TimeUnit| match unit {
            TimeUnit::MILLIS => 1000,
            TimeUnit::MICROS => 1_000_000,
            TimeUnit::NANOS => BILLION,
        };
        let is_bytes = matches!(column.physical_type(), Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY);
        Ok(match (column.logical_type_ref(), column.converted_type()) {
            _ if column.max_rep_level() > 0 => return Err("lists or maps"),
            (Some(LogicalType::Timestamp(timestamp)), _) => Self::Timestamp {
                per_second: per_second(&timestamp.unit),
                is_instant: timestamp.is_adjusted_to_u_t_c,
                is_legacy: is_legacy && timestamp.is_adjusted_to_u_t_c,
            },
            (Some(LogicalType::Time(time)), _) => Self::Time { per_second: per_second(&time.unit) },
            (Some(LogicalType::Uuid), _) => Self::Uuid,
            // Such a column has only NULLs.
            (Some(LogicalType::Unknown), _) => Self::Plain,
            (_, Old::UTF8 | Old::ENUM | Old::JSON) => Self::Text,
            (_, Old::DECIMAL) if (0..=MAX_SCALE).contains(&column.type_scale()) => {
                Self::Decimal { scale: column.type_scale() as usize }
            }
            (_, Old::DATE) => Self::Date { is_legacy },
            (_, Old::TIME_MILLIS) => Self::Time { per_second: 1000 },
            (_, Old::TIME_MICROS) => Self::Time { per_second: 1_000_000 },
            (_, Old::TIMESTAMP_MILLIS) => instants(1000),
            (_, Old::TIMESTAMP_MICROS) => instants(1_000_000),
            // Spark and Hive write these in UTC. Impala and pyarrow may write local times, and no file tells which.
            _ if column.physical_type() == Type::INT96 => {
                Self::Timestamp { per_second: BILLION, is_instant: !files.has_local_int96, is_legacy }
            }
            (_, Old::UINT_8 | Old::UINT_16 | Old::UINT_32 | Old::UINT_64) => Self::Unsigned,
            (_, Old::INT_8 | Old::INT_16 | Old::INT_32 | Old::INT_64) => Self::Plain,
            (None, Old::NONE) if is_bytes => return Err("binary data"),
            (None, Old::NONE) => Self::Plain,
            _ => return Err("a type that is no number, date or text"),
        })
    }

    fn push_whole(self, number: i64, out: &mut Values) {
        let split = |per_second: i64| {
            (number.div_euclid(per_second), (number.rem_euclid(per_second) * (BILLION / per_second)) as u32)
        };
        match self {
            Self::Unsigned => out.whole(number.cast_unsigned()),
            Self::Decimal { scale } => out.scaled(number.into(), scale),
            Self::Date { is_legacy: false } => out.day(number.try_into().unwrap_or(i32::MAX)),
            Self::Date { is_legacy: true } => match calendar::modern_day(number) {
                Some(day) => out.day(day.to_epoch_days()),
                None => out.flaw("is a day of Spark's legacy calendar that today's lacks"),
            },
            Self::Timestamp { per_second, .. } => {
                let (seconds, nanoseconds) = split(per_second);
                self.push_moment(seconds, nanoseconds, out);
            }
            Self::Time { per_second } => {
                let (seconds, nanoseconds) = split(per_second);
                let seconds = seconds.try_into().unwrap_or(u32::MAX);
                match NaiveTime::from_num_seconds_from_midnight_opt(seconds, nanoseconds) {
                    Some(time) => out.shown(time),
                    None => out.flaw("is no time of day"),
                }
            }
            Self::Plain | Self::Text | Self::Uuid => out.whole(number),
        }
    }

    fn push_moment(self, seconds: i64, nanoseconds: u32, out: &mut Values) {
        match self {
            Self::Timestamp { is_legacy: true, .. } if seconds < calendar::SURE_TIMES_FROM => out.flaw(
                "is a time before 1900 in Spark's legacy calendar; have it written with the rebase mode CORRECTED",
            ),
            _ => out.moment(seconds, nanoseconds, !matches!(self, Self::Timestamp { is_instant: false, .. })),
        }
    }

    fn push_bytes(self, bytes: &[u8], out: &mut Values) {
        match (self, bytes.len()) {
            (Self::Decimal { scale }, 1..=16) => {
                let mut wide = [if bytes[0] < 0x80 { 0 } else { 0xFF }; 16];
                wide[16 - bytes.len()..].copy_from_slice(bytes);
                out.scaled(i128::from_be_bytes(wide), scale);
            }
            (Self::Decimal { scale }, 17..=MAX_DECIMAL_BYTES) => {
                out.number(
                    BigDecimal::new(BigInt::from_signed_bytes_be(bytes), scale as i64).to_plain_string(),
                );
            }
            (Self::Decimal { .. }, length) => out.flaw(format_args!("is a decimal of {length} bytes")),
            (Self::Uuid, _) => {
                let part = |from: usize, to: usize| {
                    bytes.iter().take(to).skip(from).fold(0, |part, byte| part << 8 | u64::from(*byte))
                };
                let [a, b, c, d, e] = [part(0, 4), part(4, 6), part(6, 8), part(8, 10), part(10, 16)];
                out.shown(format_args!("{a:08x}-{b:04x}-{c:04x}-{d:04x}-{e:012x}"));
            }
            _ => match str::from_utf8(bytes) {
                Ok(text) => out.text(text),
                Err(_) => out.flaw("is not valid UTF-8"),
            },
        }
    }
}

pub struct Column {
    batch: Box<dyn Batch>,
    meaning: Meaning,
    /// The definition level of each row. A row that is not NULL has the level `present`.
    levels: Vec<i16>,
    present: i16,
    /// The position of the next value. The values leave out the NULLs.
    next: usize,
}

impl Column {
    pub fn new(about: ColumnDescPtr, meaning: Meaning, pages: Box<dyn PageReader>) -> Self {
        use ColumnReader::*;
        let present = about.max_def_level();
        let batch = match get_column_reader(about, pages) {
            BoolColumnReader(reader) => batch::<BoolType>(reader, |_, flag, out| out.shown(flag)),
            Int32ColumnReader(reader) => batch::<Int32Type>(reader, |meaning, number, out| match meaning {
                Meaning::Unsigned => out.whole(number.cast_unsigned()),
                _ => meaning.push_whole((*number).into(), out),
            }),
            Int64ColumnReader(reader) => {
                batch::<Int64Type>(reader, |meaning, number, out| meaning.push_whole(*number, out))
            }
            // The nanoseconds wrap around, but their difference is right.
            Int96ColumnReader(reader) => batch::<Int96Type>(reader, |meaning, moment, out| {
                let seconds = moment.to_seconds();
                let rest = moment.to_nanos().wrapping_sub(seconds.wrapping_mul(BILLION));
                meaning.push_moment(seconds + rest.div_euclid(BILLION), rest.rem_euclid(BILLION) as u32, out);
            }),
            FloatColumnReader(reader) => {
                batch::<FloatType>(reader, |_, number, out| out.float(*number, f32::MANTISSA_DIGITS))
            }
            DoubleColumnReader(reader) => {
                batch::<DoubleType>(reader, |_, number, out| out.float(*number, f64::MANTISSA_DIGITS))
            }
            ByteArrayColumnReader(reader) => {
                batch::<ByteArrayType>(reader, |meaning, bytes, out| meaning.push_bytes(bytes.data(), out))
            }
            FixedLenByteArrayColumnReader(reader) => {
                batch::<FixedLenByteArrayType>(reader, |meaning, bytes, out| {
                    meaning.push_bytes(bytes.data(), out)
                })
            }
        };
        Self { batch, meaning, levels: Vec::new(), present, next: 0 }
    }

    /// Reads up to `rows` more rows, and returns how many there were.
    pub fn fill(&mut self, rows: usize) -> Result<usize> {
        self.levels.clear();
        self.next = 0;
        let (rows, values) = self.batch.fill(rows, &mut self.levels)?;
        if self.present == 0 {
            self.levels.resize(rows, 0);
        }
        let is_sound = self.levels.len() == rows
            && self.levels.iter().all(|level| (0..=self.present).contains(level))
            && self.levels.iter().filter(|level| **level == self.present).count() == values;
        if is_sound { Ok(rows) } else { Err(ParquetError::General("a column's NULLs do not add up".into())) }
    }

    /// Adds one row's value to `out`. Call it for each row of the batch in turn.
    pub fn push(&mut self, row: usize, out: &mut Values) {
        if self.levels[row] == self.present {
            self.batch.push(self.next, self.meaning, out);
            self.next += 1;
        } else {
            out.null();
        }
    }
}

trait Batch {
    /// Returns the count of rows and that of values.
    fn fill(&mut self, rows: usize, levels: &mut Vec<i16>) -> Result<(usize, usize)>;
    fn push(&self, at: usize, meaning: Meaning, out: &mut Values);
}

struct Typed<T: DataType> {
    reader: ColumnReaderImpl<T>,
    values: Vec<T::T>,
    show: fn(Meaning, &T::T, &mut Values),
}

fn batch<T: DataType>(reader: ColumnReaderImpl<T>, show: fn(Meaning, &T::T, &mut Values)) -> Box<dyn Batch> {
    Box::new(Typed { reader, values: Vec::new(), show })
}

impl<T: DataType> Batch for Typed<T> {
    fn fill(&mut self, rows: usize, levels: &mut Vec<i16>) -> Result<(usize, usize)> {
        self.values.clear();
        let (rows, ..) = self.reader.read_records(rows, Some(levels), None, &mut self.values)?;
        Ok((rows, self.values.len()))
    }

    fn push(&self, at: usize, meaning: Meaning, out: &mut Values) {
        (self.show)(meaning, &self.values[at], out);
    }
}
