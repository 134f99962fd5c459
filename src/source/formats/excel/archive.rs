//! The zip archive that an xlsx file is.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};

use zip::ZipArchive;
use zip::result::ZipResult;

use super::book::damaged;
use crate::error::Result;
use crate::source::formats::bytes::{FREE_BYTES, MAX_EXPANSION};
use crate::source::sink::Ask;

/// Where a part's time and date stand in its own header, and in its entry of the directory.
const LOCAL_STAMP: u64 = 10;
const CENTRAL_STAMP: u64 = 12;

/// Checks the archive, because the workbook's crate neither bounds what a part unpacks to, nor reads on to its
/// checksum.
pub fn checked(file: File, length: u64, ask: Ask) -> Result<BufReader<File>> {
    let refuse = |error: &dyn ToString| ask.refuse(damaged(error.to_string()));
    let mut file = BufReader::new(with_equal_stamps(file).map_err(|error| refuse(&error))?);
    let mut archive = ZipArchive::new(&mut file).map_err(|error| refuse(&error))?;
    let mut left = FREE_BYTES + MAX_EXPANSION * length;
    for at in 0..archive.len() {
        ask.interrupt.check()?;
        let part = archive.by_index(at).map_err(|error| refuse(&error))?;
        let unpacked = match part.size() {
            claimed if claimed > left => claimed,
            _ => io::copy(&mut part.take(left + 1), &mut io::sink()).map_err(|error| refuse(&error))?,
        };
        left = left.checked_sub(unpacked).ok_or_else(|| {
            ask.refuse(format!("unpacks to more than the limit of {MAX_EXPANSION} times its size"))
                .with_remedy("if that is right, have it saved as CSV")
        })?;
    }
    Ok(file)
}

/// Some writers look at the clock once for each of a part's two stamps, and the zip crate refuses a part whose stamps
/// differ. Such a file is read from a copy in which they agree.
fn with_equal_stamps(mut file: File) -> ZipResult<File> {
    let parts = ZipArchive::new(BufReader::new(&file))?.metadata();
    let mut stamp_at = |place: u64| {
        let mut stamp = [0; 4];
        file.seek(SeekFrom::Start(place)).and_then(|_| file.read_exact(&mut stamp)).map(|()| stamp)
    };
    let mut corrections = Vec::new();
    for at in 0..parts.len() {
        let part = parts.entry(at)?;
        let local = part.header_start().saturating_add(LOCAL_STAMP);
        let central = stamp_at(part.central_header_start().saturating_add(CENTRAL_STAMP))?;
        corrections.extend((stamp_at(local)? != central).then_some((local, central)));
    }
    file.rewind()?;
    if corrections.is_empty() {
        return Ok(file);
    }
    let mut copy = tempfile::tempfile()?;
    io::copy(&mut file, &mut copy)?;
    for (place, stamp) in corrections {
        copy.seek(SeekFrom::Start(place))?;
        copy.write_all(&stamp)?;
    }
    Ok(copy)
}
