//! Reads the files that hold settings. They are small, so each is read whole, up to a limit.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::error::{Error, Result};

const MAX_FILE: usize = 4 * 1024 * 1024;

pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    read_up_to(path, MAX_FILE)
}

/// Reads a UTF-8 file, and drops its byte-order mark.
pub fn read_text(path: &Path) -> Result<String> {
    read_text_up_to(path, MAX_FILE)
}

/// Does what [`read_text`] does, with a limit of the caller's, in bytes.
pub fn read_text_up_to(path: &Path, limit: usize) -> Result<String> {
    let bytes = read_up_to(path, limit)?;
    let (text, _, has_errors) = encoding_rs::UTF_8.decode(&bytes);
    if has_errors {
        let line = text.lines().take_while(|line| !line.contains(char::REPLACEMENT_CHARACTER)).count() + 1;
        let shown = path.display();
        return Err(Error::invalid(format!("{shown} line {line} is not UTF-8; save the file as UTF-8")));
    }
    Ok(text.into_owned())
}

fn read_up_to(path: &Path, limit: usize) -> Result<Vec<u8>> {
    let shown = path.display();
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes)) {
        Ok(length) if length <= limit => Ok(bytes),
        Ok(_) => Err(Error::invalid(format!("{shown} is larger than the limit of {} MiB", limit >> 20))),
        Err(error) => Err(Error::invalid(format!("cannot read {shown}: {error}"))),
    }
}
