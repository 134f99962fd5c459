//! Values packed into bytes: compact, equal exactly when the values are, and sorted nearly as they are.

use chrono::{DateTime, Datelike, NaiveDate};

use super::Value;

const NULL: u8 = 0;
const INT: u8 = 1;
const DECIMAL: u8 = 2;
const DOUBLE: u8 = 3;
const TEXT: u8 = 4;
const DATE: u8 = 5;
const TIMESTAMP: u8 = 6;
/// This byte ends a text, since it never occurs in UTF-8.
const TEXT_END: u8 = 0xFF;

/// Appends a value to `out`. Numbers are big-endian with the sign bit flipped, so that their bytes sort as they do.
pub fn pack(value: Value, out: &mut Vec<u8>) {
    let mut tagged = |tag: u8, bytes: &[u8]| {
        out.push(tag);
        out.extend_from_slice(bytes);
    };
    match value {
        Value::Null => tagged(NULL, &[]),
        Value::Int(number) => tagged(INT, &(number ^ i64::MIN).to_be_bytes()),
        Value::Decimal { units, scale } => {
            tagged(DECIMAL, &[scale]);
            out.extend_from_slice(&(units ^ i128::MIN).to_be_bytes());
        }
        Value::Double(number) => tagged(DOUBLE, &number.to_be_bytes()),
        Value::Text(text) => {
            tagged(TEXT, text.as_bytes());
            out.push(TEXT_END);
        }
        Value::Date(day) => tagged(DATE, &(day.num_days_from_ce() ^ i32::MIN).to_be_bytes()),
        Value::Timestamp(moment) => {
            tagged(TIMESTAMP, &(moment.and_utc().timestamp_micros() ^ i64::MIN).to_be_bytes())
        }
    }
}

impl Value<'_> {
    /// Packs the values one after the other.
    pub fn packed(values: impl IntoIterator<Item = Self>) -> Vec<u8> {
        let mut bytes = Vec::new();
        values.into_iter().for_each(|value| pack(value, &mut bytes));
        bytes
    }
}

/// Reads back the values that `pack` wrote.
pub fn unpack(mut bytes: &[u8]) -> impl Iterator<Item = Value<'_>> {
    std::iter::from_fn(move || take_value(&mut bytes))
}

/// Returns the packed integer, if that is all that the bytes hold.
pub fn packed_int(bytes: &[u8]) -> Option<i64> {
    Some(i64::from_be_bytes(bytes.strip_prefix(&[INT])?.try_into().ok()?) ^ i64::MIN)
}

/// Returns the bytes of the first `count` values.
pub fn prefix(bytes: &[u8], count: usize) -> &[u8] {
    let mut rest = bytes;
    for _ in 0..count {
        take_value(&mut rest);
    }
    &bytes[..bytes.len() - rest.len()]
}

#[inline]
fn take_value<'a>(bytes: &mut &'a [u8]) -> Option<Value<'a>> {
    fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
        let (head, rest) = bytes.split_first_chunk()?;
        *bytes = rest;
        Some(*head)
    }
    Some(match take::<1>(bytes)?[0] {
        INT => Value::Int(i64::from_be_bytes(take(bytes)?) ^ i64::MIN),
        DECIMAL => {
            let [scale] = take(bytes)?;
            Value::Decimal { units: i128::from_be_bytes(take(bytes)?) ^ i128::MIN, scale }
        }
        DOUBLE => Value::Double(f64::from_be_bytes(take(bytes)?)),
        TEXT => {
            let (text, rest) = bytes.split_at(memchr::memchr(TEXT_END, bytes)?);
            *bytes = &rest[1..];
            Value::Text(str::from_utf8(text).ok()?)
        }
        DATE => {
            Value::Date(NaiveDate::from_num_days_from_ce_opt(i32::from_be_bytes(take(bytes)?) ^ i32::MIN)?)
        }
        TIMESTAMP => {
            let micros = i64::from_be_bytes(take(bytes)?) ^ i64::MIN;
            Value::Timestamp(DateTime::from_timestamp_micros(micros)?.naive_utc())
        }
        _ => Value::Null,
    })
}

/// A number of rows, and the bytes that they take when packed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Size {
    pub rows: u64,
    pub bytes: u64,
}

impl Size {
    pub fn without(self, part: Self) -> Self {
        Self { rows: self.rows.saturating_sub(part.rows), bytes: self.bytes.saturating_sub(part.bytes) }
    }
}

/// Packed rows on their way to one table.
#[derive(Clone, Debug, Default)]
pub struct Rows {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Rows {
    pub fn push<'a>(&mut self, row: impl IntoIterator<Item = Value<'a>>) {
        row.into_iter().for_each(|value| pack(value, &mut self.bytes));
        self.ends.push(self.bytes.len());
    }

    pub fn push_packed(&mut self, row: &[u8]) {
        self.bytes.extend_from_slice(row);
        self.ends.push(self.bytes.len());
    }

    /// Keeps the rows that are marked, in place. Returns each row's new position.
    pub fn retain(&mut self, marks: &[bool]) -> Vec<u32> {
        let mut positions = Vec::with_capacity(marks.len());
        let mut start = 0;
        let mut kept = 0;
        let mut length = 0;
        for (position, &is_kept) in marks.iter().enumerate() {
            let end = self.ends[position];
            positions.push(kept as u32);
            if is_kept {
                self.bytes.copy_within(start..end, length);
                length += end - start;
                self.ends[kept] = length;
                kept += 1;
            }
            start = end;
        }
        self.bytes.truncate(length);
        self.ends.truncate(kept);
        positions
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// Tells whether there are enough rows to be worth a statement of their own.
    pub fn is_full(&self) -> bool {
        self.bytes.len() >= 1 << 20
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn packed(&self, position: usize) -> &[u8] {
        let start = position.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        &self.bytes[start..self.ends[position]]
    }

    pub fn iter(&self) -> impl Iterator<Item = impl Iterator<Item = Value<'_>>> {
        (0..self.len()).map(|position| unpack(self.packed(position)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn packed(values: &[Value]) -> Vec<u8> {
        Value::packed(values.iter().copied())
    }

    #[test]
    fn every_kind_of_value_comes_back() {
        let day = NaiveDate::from_ymd_opt(1, 1, 1).unwrap();
        let values = [
            Value::Null,
            Value::Int(i64::MIN),
            Value::Decimal { units: -5, scale: 2 },
            Value::Double(0.1),
            Value::Text("ÿ\0🌳"),
            Value::Date(day),
            Value::Timestamp(day.and_hms_micro_opt(23, 59, 59, 999_999).unwrap()),
        ];
        assert_eq!(unpack(&packed(&values)).collect::<Vec<_>>(), values);
    }

    #[test]
    fn compound_keys_do_not_run_together() {
        assert_ne!(packed(&["ab".into(), "c".into()]), packed(&["a".into(), "bc".into()]));
    }

    #[test]
    fn kept_rows_close_ranks() {
        let mut rows = Rows::default();
        ["a", "bb", "ccc", "d"].into_iter().for_each(|text| rows.push([text.into()]));
        let positions = rows.retain(&[false, true, false, true]);
        assert_eq!([positions[1], positions[3]], [0, 1]);
        assert_eq!(rows.iter().flatten().collect::<Vec<_>>(), ["bb".into(), "d".into()]);
    }

    #[test]
    fn integers_sort_by_their_bytes() {
        assert!([i64::MIN, -1, 0, 255, 256, i64::MAX].map(|number| packed(&[number.into()])).is_sorted());
    }
}
