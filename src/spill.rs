//! Records that may not fit in memory: kept in their order, or sorted by a key.

use std::borrow::Cow;
use std::convert::Infallible;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};

use grenad::{MergeFunction, MergerIter, SortAlgorithm};
use tempfile::SpooledTempFile;

use crate::error::{Error, Result};
use crate::model::{Rows, Value, pack};

const SORT_MEMORY: usize = 16 << 20;
const SPOOL_MEMORY: usize = 1 << 20;
const BUFFER: usize = 64 << 10;
/// Spill files that may be open at once; beyond it they are merged into one.
const MAX_SPILLS: usize = 256;

fn spill_error(error: impl Display) -> Error {
    let folder = std::env::temp_dir();
    Error::failed(format!(
        "cannot sort the input in {}: {error}; TMPDIR names another folder",
        folder.display()
    ))
}

/// Records that are read back in the order in which they came.
pub struct Spool {
    file: BufWriter<SpooledTempFile>,
    records: u64,
    packed: Vec<u8>,
}

impl Default for Spool {
    fn default() -> Self {
        let file = BufWriter::with_capacity(BUFFER, SpooledTempFile::new(SPOOL_MEMORY));
        Self { file, records: 0, packed: Vec::new() }
    }
}

impl Spool {
    pub fn len(&self) -> u64 {
        self.records
    }

    pub fn push(&mut self, record: &[u8]) -> Result<()> {
        self.records += 1;
        let length = u32::try_from(record.len()).map_err(spill_error)?;
        self.file
            .write_all(&length.to_le_bytes())
            .and_then(|()| self.file.write_all(record))
            .map_err(spill_error)
    }

    pub fn push_row<'v>(&mut self, row: impl IntoIterator<Item = Value<'v>>) -> Result<()> {
        let mut packed = std::mem::take(&mut self.packed);
        packed.clear();
        row.into_iter().for_each(|value| pack(value, &mut packed));
        self.push(&packed).map(|()| self.packed = packed)
    }

    pub fn into_reader(self) -> Result<Reader> {
        let file = self.file.into_inner().map_err(spill_error)?;
        let mut reader = Reader { file: BufReader::with_capacity(BUFFER, file), record: Vec::new() };
        reader.rewind().map(|()| reader)
    }
}

pub struct Reader {
    file: BufReader<SpooledTempFile>,
    record: Vec<u8>,
}

impl Reader {
    pub fn next(&mut self) -> Result<Option<&[u8]>> {
        let has_more = read_record(&mut self.file, &mut self.record).map_err(spill_error)?;
        Ok(has_more.then_some(self.record.as_slice()))
    }

    /// Visits all rows from the first, a statement's worth at a time.
    pub fn each_chunk(&mut self, mut visit: impl FnMut(&Rows) -> Result<()>) -> Result<()> {
        self.rewind()?;
        let mut chunk = Rows::default();
        while let Some(row) = self.next()? {
            chunk.push_packed(row);
            if chunk.is_full() {
                visit(&std::mem::take(&mut chunk))?;
            }
        }
        visit(&chunk)
    }

    pub fn rewind(&mut self) -> Result<()> {
        self.file.rewind().map_err(spill_error)
    }
}

fn read_record(file: &mut BufReader<SpooledTempFile>, record: &mut Vec<u8>) -> io::Result<bool> {
    if file.fill_buf()?.is_empty() {
        return Ok(false);
    }
    let mut length = [0; 4];
    file.read_exact(&mut length)?;
    record.resize(u32::from_le_bytes(length) as usize, 0);
    file.read_exact(record).map(|()| true)
}

/// Callers make every key unique, so there is never more than one value to merge.
pub struct Unique;

impl MergeFunction for Unique {
    type Error = Infallible;

    fn merge<'a>(&self, _key: &[u8], values: &[Cow<'a, [u8]>]) -> Result<Cow<'a, [u8]>, Infallible> {
        Ok(values[0].clone())
    }
}

/// Sorts by the bytes of a key. Records that come in order already, as extracts often do, are only spooled.
pub enum Sorter {
    InOrder { records: Spool, last_key: Vec<u8> },
    Mixed(grenad::Sorter<Unique>),
}

impl Default for Sorter {
    fn default() -> Self {
        Self::InOrder { records: Spool::default(), last_key: Vec::new() }
    }
}

impl Sorter {
    pub fn push(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        match self {
            Self::InOrder { records, last_key } if last_key.as_slice() < key => {
                key.clone_into(last_key);
                records.push(key).and_then(|()| records.push(value))
            }
            Self::InOrder { .. } => {
                let mut builder = grenad::Sorter::builder(Unique);
                builder.dump_threshold(SORT_MEMORY).max_nb_chunks(MAX_SPILLS);
                builder.sort_algorithm(SortAlgorithm::Unstable);
                let mut earlier = std::mem::replace(self, Self::Mixed(builder.build())).finish()?;
                while let Some((key, value)) = earlier.next()? {
                    self.push(key, value)?;
                }
                self.push(key, value)
            }
            Self::Mixed(sorter) => sorter.insert(key, value).map_err(spill_error),
        }
    }

    pub fn finish(self) -> Result<Sorted> {
        match self {
            Self::InOrder { records, last_key } => Ok(Sorted::Spooled(records.into_reader()?, last_key)),
            Self::Mixed(sorter) => sorter.into_stream_merger_iter().map(Sorted::Merged).map_err(spill_error),
        }
    }
}

pub enum Sorted {
    /// With room for the key in hand.
    Spooled(Reader, Vec<u8>),
    Merged(MergerIter<File, Unique>),
}

impl Sorted {
    pub fn next(&mut self) -> Result<Option<(&[u8], &[u8])>> {
        match self {
            Self::Spooled(records, key) => {
                read_record(&mut records.file, key).map_err(spill_error)?;
                Ok(records.next()?.map(|value| (key.as_slice(), value)))
            }
            Self::Merged(records) => records.next().map_err(spill_error),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_come_out_sorted_wherever_their_order_breaks() {
        let value = |key: u32| vec![key as u8; key as usize % 700];
        for in_order in [0, 1, 2500, 5000] {
            let mut keys: Vec<u32> = (0..5000).collect();
            fastrand::Rng::with_seed(3).shuffle(&mut keys);
            keys[..in_order].sort_unstable();
            let mut sorter = Sorter::default();
            keys.iter().for_each(|&key| sorter.push(&key.to_be_bytes(), &value(key)).unwrap());
            assert_eq!(matches!(sorter, Sorter::InOrder { .. }), in_order == keys.len());
            let mut sorted = sorter.finish().unwrap();
            for key in 0..5000_u32 {
                assert_eq!(sorted.next().unwrap(), Some((&key.to_be_bytes()[..], &value(key)[..])));
            }
            assert_eq!(sorted.next().unwrap(), None);
        }
    }
}
