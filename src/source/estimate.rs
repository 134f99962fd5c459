//! How large an input will be, from a look at its start.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{Read, Seek};
use std::path::Path;

use chrono::NaiveDate;

use super::formats::{dbf_record_length, decompressed, excel_size, parquet_size};
use crate::model::{ColumnType, Files, Format, Size, Source, Supply};

const SAMPLE: u64 = 1 << 20;

/// The size of a day's input, or of the `chosen` files of it. It is `None` for a query, and for a file that cannot be looked
/// at, such as a pipe, which can be read only once.
pub fn estimate(source: &Source, day: NaiveDate, chosen: Option<Vec<&Path>>) -> Option<Size> {
    let growth: u64 = source.fields.iter().map(|field| growth(field.kind)).sum();
    let mut total = Size::default();
    for input in &source.inputs {
        let Supply::Files(files) = &input.supply else { return None };
        let paths = match &chosen {
            Some(chosen) => chosen.iter().map(|path| path.to_path_buf()).collect(),
            None => files.path.files(day),
        };
        for path in paths {
            let size = size(&path, files)?;
            total.rows += size.rows;
            total.bytes += size.bytes + size.rows * growth;
        }
    }
    Some(total)
}

fn size(path: &Path, files: &Files) -> Option<Size> {
    let length = fs::metadata(path).ok().filter(fs::Metadata::is_file)?.len();
    let mut file = File::open(path).ok()?;
    let mut sample = Vec::new();
    match files.format {
        Format::Parquet => return parquet_size(&file),
        Format::Excel { .. } => return Some(excel_size(file, length)),
        _ => decompressed(path, files, &mut file).ok()?.take(SAMPLE).read_to_end(&mut sample).ok()?,
    };
    let times = length as f64 / file.stream_position().ok()?.max(1) as f64;
    let rows = match &files.format {
        Format::Dbf { .. } => sample.len() / dbf_record_length(&sample)?,
        Format::Xml { .. } => commonest_tag(&sample),
        _ => [b'\n', b'\r'].map(|end| memchr::memchr_iter(end, &sample).count()).into_iter().max()?,
    };
    let [rows, bytes] = [rows, sample.len()].map(|count| (count as f64 * times) as u64);
    Some(Size { rows, bytes })
}

/// How often the commonest tag opens, which is at least once for each row, however the lines fall.
fn commonest_tag(xml: &[u8]) -> usize {
    let mut counts = HashMap::new();
    for tag in xml.split(|byte| *byte == b'<') {
        let name = tag.split(|byte| b"/> \t\r\n".contains(byte)).next().filter(|name| !name.is_empty());
        name.into_iter().for_each(|name| *counts.entry(name).or_default() += 1);
    }
    counts.into_values().max().unwrap_or(0)
}

/// The most bytes by which a packed value outgrows its text and delimiter.
fn growth(kind: ColumnType) -> u64 {
    match kind {
        ColumnType::Decimal { .. } => 16,
        ColumnType::Int | ColumnType::Bigint | ColumnType::Bool | ColumnType::Double => 7,
        _ => 1,
    }
}
