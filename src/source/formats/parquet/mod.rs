//! Parquet: only the wanted columns, a batch of rows at a time.

mod calendar;
mod column;
mod delta;
mod pages;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::sync::Arc;

use parquet::file::metadata::{FileMetaData, ParquetMetaData, ParquetMetaDataReader};

use self::column::{Column, Meaning};
use self::pages::Pages;
use super::bytes::{FREE_BYTES, MAX_EXPANSION};
use super::contained::contained;
use super::typed::{Values, choose};
use crate::error::{Complaint, Result};
use crate::model::{Files, Size, Wanted, are_alike};
use crate::source::header::Header;
use crate::source::matching;
use crate::source::sink::{Ask, Sink};

const BATCH: usize = 1024;
/// Runs and dictionaries pack sound rows this much further than compression alone.
const ENCODING_GAIN: u64 = 16;

pub fn read(file: File, length: u64, files: &Files, ask: Ask, sink: &mut dyn Sink) -> Result<()> {
    let damaged = |error: String| {
        ask.refuse(format!("is no sound Parquet file ({error})")).with_remedy("have it sent again")
    };
    let metadata = footer(&file).map_err(|error| {
        ask.refuse(format!("is cut short, encrypted or no Parquet file ({error})"))
            .with_remedy("have it sent again, or set `format`")
    })?;
    let schema = metadata.file_metadata().schema_descr();
    let (header, chosen) =
        columns(metadata.file_metadata(), files, ask.wanted).map_err(|problem| ask.refuse(problem))?;
    // A row is blank only if no unread column could have something in it.
    let sees_all = header.unread.is_empty();
    sink.start(header)?;
    let allowance = FREE_BYTES + MAX_EXPANSION * length;
    let pages = Arc::new(Pages::new(file, allowance));
    let mut values = Values::new(ask);
    let mut line = 0;
    let mut written = 0;
    for group in metadata.row_groups() {
        let open = |&(at, meaning): &(usize, Meaning)| {
            contained(|| {
                pages.of(group.column(at)).map(|reader| Column::new(schema.column(at), meaning, reader))
            })
        };
        let mut columns = chosen.iter().map(open).collect::<Result<Vec<_>, _>>().map_err(damaged)?;
        let mut left = usize::try_from(group.num_rows()).map_err(|error| damaged(error.to_string()))?;
        // The last batch asks for more rows than there should be, which shows if a column has too many.
        loop {
            ask.interrupt.check()?;
            pages.start_batch();
            let rows = left.min(BATCH);
            for column in &mut columns {
                match contained(|| column.fill(BATCH)) {
                    Ok(count) if count == rows => {}
                    Ok(_) => return Err(damaged("a column has more or fewer rows than it claims".into())),
                    Err(_) if pages.is_spent() => return Err(ask.refuse(too_dense(MAX_EXPANSION))),
                    Err(error) => return Err(damaged(error)),
                }
            }
            for row in 0..rows {
                line += 1;
                values.clear();
                columns.iter_mut().for_each(|column| column.push(row, &mut values));
                let record = values.record(line).map_err(|problem| ask.refuse(problem))?;
                written += record.len() as u64 + 1;
                if written > ENCODING_GAIN * allowance {
                    return Err(ask.refuse(too_dense(ENCODING_GAIN * MAX_EXPANSION)));
                }
                if !(sees_all && values.is_blank()) {
                    sink.add(line, record)?;
                }
            }
            left -= rows;
            if rows < BATCH {
                break;
            }
        }
    }
    match metadata.file_metadata().num_rows() {
        claimed if u64::try_from(claimed) == Ok(line) => Ok(()),
        claimed => Err(damaged(format!("it claims {claimed} rows and has {line}"))),
    }
}

/// Estimates the file's size from its footer alone. Dictionaries hide how long the texts are.
pub fn size(file: &File) -> Option<Size> {
    let metadata = footer(file).ok()?;
    let rows = u64::try_from(metadata.file_metadata().num_rows()).ok()?.min(u32::MAX.into());
    let chunks = metadata.row_groups().iter().flat_map(|group| group.columns());
    let bytes = chunks.map(|chunk| {
        let claimed = chunk.unencoded_byte_array_data_bytes().unwrap_or(chunk.uncompressed_size());
        u64::from(claimed.clamp(0, u32::MAX.into()) as u32)
    });
    let cells = rows * metadata.file_metadata().schema_descr().num_columns() as u64;
    Some(Size { rows, bytes: bytes.sum::<u64>() + cells })
}

fn footer(file: &File) -> Result<ParquetMetaData, String> {
    contained(|| ParquetMetaDataReader::new().parse_and_finish(file))
}

fn too_dense(times: u64) -> Complaint {
    Complaint::new(format!("unpacks to more than the limit of {times} times its size"))
        .with_remedy("if that is right, have it written plainly and uncompressed")
}

/// Chooses the columns to read. A struct's fields have dotted names.
fn columns(
    file: &FileMetaData,
    files: &Files,
    wanted: &[Wanted],
) -> Result<(Header, Vec<(usize, Meaning)>), Complaint> {
    let schema = file.schema_descr();
    let names: Vec<_> = schema.columns().iter().map(|leaf| leaf.path().string()).collect();
    for name in matching::missing(&names, wanted).iter().flat_map(|column| &column.names) {
        let is_inside = |at: &usize| are_alike(schema.get_column_root(*at).name(), name);
        if let Some(at) = (0..names.len()).find(is_inside) {
            return Err(match Meaning::of(&schema.column(at), file, files) {
                Ok(_) => Complaint::new(format!("has `{name}` as a struct"))
                    .with_remedy(format!("name one of its fields, such as `{}`", names[at])),
                Err(kind) => unreadable(name, kind),
            });
        }
    }
    let meanings: Vec<_> = schema.columns().iter().map(|leaf| Meaning::of(leaf, file, files)).collect();
    let readable = names.iter().zip(&meanings).filter(|(_, meaning)| meaning.is_ok());
    let readable = Wanted::all(readable.map(|(name, _)| &**name));
    let (header, chosen) = choose(names.clone(), if wanted.is_empty() { &readable } else { wanted })?;
    let texts = (0..chosen.len()).filter(|&at| matches!(meanings[chosen[at]], Ok(Meaning::Text))).collect();
    let positions = if wanted.is_empty() { Vec::new() } else { header.positions.clone() };
    let header = Header { texts, positions, ..header };
    let meant = |at: usize| Ok((at, meanings[at].map_err(|kind| unreadable(&names[at], kind))?));
    Ok((header, chosen.into_iter().map(meant).collect::<Result<_, Complaint>>()?))
}

fn unreadable(name: &str, kind: &str) -> Complaint {
    Complaint::new(format!("has {kind} in the column `{name}`, which cannot be loaded"))
        .with_remedy("have it written as text, or leave it out")
}
