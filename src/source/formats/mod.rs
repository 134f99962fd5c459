//! Reads one file, of any format, as a header and records.

mod bytes;
mod contained;
mod dbf;
mod excel;
mod heading;
mod json_lines;
mod named;
mod parquet;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;
mod text;
mod typed;
mod xml;

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

pub use bytes::{decompressed, fingerprint};
pub use dbf::record_length as dbf_record_length;
pub use excel::size as excel_size;
pub use heading::NULLS;
pub use parquet::size as parquet_size;
#[cfg(any(test, fuzzing))]
pub use text::read as read_text;

use super::sink::{Ask, Sink, Stamp};
use crate::error::Result;
use crate::model::{Files, Format};

pub fn read(path: &Path, files: &Files, ask: Ask, sink: &mut dyn Sink) -> Result<Stamp> {
    // A pipe has neither a length nor a time of its own.
    let state =
        || fs::metadata(path).map(|about| about.is_file().then(|| (about.len(), about.modified().ok())));
    let before = state().map_err(|error| match error.kind() {
        ErrorKind::NotFound => ask.refuse("is missing"),
        _ => ask.refuse(format!("cannot be read: {error}")),
    })?;
    let read = match &files.format {
        Format::Csv { .. } | Format::Fixed { .. } => {
            bytes::stream(path, files, ask, |bytes| text::read(bytes, files, ask, sink))
        }
        Format::JsonLines => {
            bytes::stream(path, files, ask, |bytes| json_lines::read(bytes, files, ask, sink))
        }
        Format::Xml { record } => {
            bytes::stream(path, files, ask, |bytes| xml::read(bytes, files, record.as_deref(), ask, sink))
        }
        Format::Dbf { dos_code_page } => {
            bytes::stream(path, files, ask, |bytes| dbf::read(bytes, files, *dos_code_page, ask, sink))
        }
        Format::Excel { sheet } => bytes::whole(path, ask, |file, length| {
            excel::read(file, length, files, sheet.as_deref(), ask, sink)
        }),
        Format::Parquet => {
            bytes::whole(path, ask, |file, length| parquet::read(file, length, files, ask, sink))
        }
    };
    // A change to the file is reported first, since it would explain any other fault.
    if state().ok() != Some(before) {
        return Err(ask
            .refuse("changed while it was read")
            .with_remedy("run again once its sender has finished"));
    }
    read
}
