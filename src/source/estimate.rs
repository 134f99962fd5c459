//! How large an input will be, from a look at its start.

use std::fs::{self, File};
use std::io::{Read, Seek};

use chrono::NaiveDate;

use super::extract::decompressed;
use crate::model::{ColumnType, Size, Source};

const SAMPLE: u64 = 1 << 20;

/// Nothing for an input that cannot be looked at: reading it will say why, and a pipe can be read only once.
pub fn estimate(source: &Source, day: NaiveDate) -> Size {
    let path = source.path.on(day);
    let look = || {
        let length = fs::metadata(&path).ok().filter(fs::Metadata::is_file)?.len();
        let (mut file, mut sample) = (File::open(&path).ok()?, Vec::new());
        decompressed(&path, &mut file).take(SAMPLE).read_to_end(&mut sample).ok()?;
        let times = length as f64 / file.stream_position().ok()?.max(1) as f64;
        let lines = [b'\n', b'\r'].map(|end| memchr::memchr_iter(end, &sample).count()).into_iter().max()?;
        let [rows, text] = [lines, sample.len()].map(|count| (count as f64 * times) as u64);
        Some(Size {
            rows,
            bytes: text + rows * source.fields.iter().map(|field| growth(field.kind)).sum::<u64>(),
        })
    };
    look().unwrap_or_default()
}

/// The most bytes by which a packed value outgrows its text and delimiter.
fn growth(kind: ColumnType) -> u64 {
    match kind {
        ColumnType::Decimal { .. } => 16,
        ColumnType::Int | ColumnType::Bigint | ColumnType::Bool | ColumnType::Double => 7,
        _ => 1,
    }
}
