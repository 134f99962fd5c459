//! A column's pages, each unpacked only if the file's size allows for it. The crate believes what a page claims.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;

use super::delta;

/// In Thrift's compact form, this byte says that the next field follows, and is an i32.
const NEXT_NUMBER: u8 = 0x15;

/// What the crate holds for a text in a dictionary, beside its bytes.
const ENTRY_BYTES: u64 = 32;

pub struct Pages {
    file: File,
    allowance: u64,
    unpacked: AtomicU64,
    /// What the page in hand claims to unpack to.
    claim: AtomicU64,
    /// What decoding takes for the pages that the batch in hand has opened.
    decoded: AtomicU64,
}

impl Pages {
    pub fn new(file: File, allowance: u64) -> Self {
        Self { file, allowance, unpacked: 0.into(), claim: 0.into(), decoded: 0.into() }
    }

    pub fn start_batch(&self) {
        self.decoded.store(0, Ordering::Relaxed);
    }

    pub fn is_spent(&self) -> bool {
        self.unpacked.load(Ordering::Relaxed) > self.allowance
    }

    pub fn of(self: &Arc<Self>, chunk: &ColumnChunkMetaData) -> Result<Box<dyn PageReader>> {
        // The crate unpacks these two without a bound, so they are unpacked here instead.
        let unpacked_here = Some(chunk.compression())
            .filter(|codec| matches!(codec, Compression::GZIP(_) | Compression::BROTLI(_)));
        let left = if unpacked_here.is_some() { Compression::UNCOMPRESSED } else { chunk.compression() };
        let top_level = chunk.column_descr().max_def_level();
        let chunk = chunk.clone().into_builder().set_compression(left).build()?;
        let reader = SerializedPageReader::new(self.clone(), &chunk, 0, None)?;
        Ok(Box::new(Checked { reader, unpacked_here, top_level, pages: self.clone() }))
    }
}

impl Length for Pages {
    fn len(&self) -> u64 {
        self.file.len()
    }
}

impl ChunkReader for Pages {
    type T = BufReader<File>;

    /// The crate calls this once for each page, at its header.
    fn get_read(&self, start: u64) -> Result<Self::T> {
        let mut reader = self.file.get_read(start)?;
        let claim = claimed_size(reader.fill_buf()?).ok_or_else(|| fault("a page has no header"))?;
        self.claim.store(claim, Ordering::Relaxed);
        self.unpacked.fetch_add(claim, Ordering::Relaxed);
        if self.is_spent() { Err(fault("a page is too large")) } else { Ok(reader) }
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        self.file.get_bytes(start, length)
    }
}

/// A header starts with the page's kind and its unpacked size, which is a zigzag varint.
fn claimed_size(header: &[u8]) -> Option<u64> {
    let [NEXT_NUMBER, 0..0x80, NEXT_NUMBER, size @ ..] = header else { return None };
    let last = size.iter().take(5).position(|byte| *byte < 0x80)?;
    Some(size[..=last].iter().rev().fold(0, |size, byte| size << 7 | u64::from(byte & 0x7F)) >> 1)
}

fn fault(what: &str) -> ParquetError {
    ParquetError::General(what.to_owned())
}

struct Checked {
    reader: SerializedPageReader<Pages>,
    /// The compression that `reader` leaves on the pages.
    unpacked_here: Option<Compression>,
    /// The definition level of a value that is not NULL.
    top_level: i16,
    pages: Arc<Pages>,
}

impl Checked {
    fn check_counts(&self, page: &Page) -> Result<()> {
        if !matches!(page.encoding(), Encoding::DELTA_LENGTH_BYTE_ARRAY | Encoding::DELTA_BYTE_ARRAY) {
            return Ok(());
        }
        let Pages { allowance, decoded, .. } = &*self.pages;
        let left = allowance - decoded.load(Ordering::Relaxed);
        let values = self.levels_length(page).and_then(|length| page.buffer().get(length..));
        let room =
            values.and_then(|values| delta::room(page.encoding(), values, page.num_values().into(), left));
        let room = room.ok_or_else(|| fault("a page claims more text than the file can hold"))?;
        decoded.fetch_add(room, Ordering::Relaxed);
        Ok(())
    }

    /// A column without lists has only definition levels.
    fn levels_length(&self, page: &Page) -> Option<usize> {
        match page {
            Page::DataPageV2 { def_levels_byte_len, rep_levels_byte_len, .. } => {
                Some(*def_levels_byte_len as usize + *rep_levels_byte_len as usize)
            }
            _ if self.top_level == 0 => Some(0),
            Page::DataPage { def_level_encoding: Encoding::RLE, buf, .. } => {
                Some(4 + u32::from_le_bytes(*buf.first_chunk()?) as usize)
            }
            _ => Some((page.num_values() as usize * (self.top_level.ilog2() as usize + 1)).div_ceil(8)),
        }
    }

    /// The first `plain` bytes were never packed.
    fn unpack(&self, page: &mut Bytes, plain: usize) -> Result<()> {
        let claim = self.pages.claim.load(Ordering::Relaxed);
        let (levels, packed) = page.split_at_checked(plain).ok_or_else(|| fault("a page is cut short"))?;
        let decoder: Box<dyn Read> = match self.unpacked_here {
            None => return Ok(()),
            _ if claim == plain as u64 => Box::new(std::io::empty()),
            Some(Compression::GZIP(_)) => Box::new(flate2::bufread::MultiGzDecoder::new(packed)),
            Some(_) => Box::new(brotli_decompressor::Decompressor::new(packed, 1 << 16)),
        };
        let mut unpacked = Vec::new();
        if levels.chain(decoder).take(claim + 1).read_to_end(&mut unpacked)? as u64 != claim {
            return Err(fault("a page is not of the size that it claims"));
        }
        *page = unpacked.into();
        Ok(())
    }
}

impl PageReader for Checked {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        let mut page = self.reader.get_next_page()?;
        match &mut page {
            Some(Page::DictionaryPage { buf, num_values, .. }) => {
                self.unpack(buf, 0)?;
                // The crate makes room for all the values at once. Two booleans share a byte.
                let count = u64::from(*num_values);
                if count > buf.len() as u64 + 1 || count * ENTRY_BYTES > self.pages.allowance {
                    return Err(fault("a dictionary claims more values than it has"));
                }
            }
            Some(Page::DataPage { buf, .. }) => self.unpack(buf, 0)?,
            Some(Page::DataPageV2 {
                buf,
                is_compressed: true,
                def_levels_byte_len,
                rep_levels_byte_len,
                ..
            }) => self.unpack(buf, *def_levels_byte_len as usize + *rep_levels_byte_len as usize)?,
            Some(Page::DataPageV2 { .. }) | None => {}
        }
        page.iter().try_for_each(|page| self.check_counts(page))?;
        Ok(page)
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.reader.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.reader.skip_next_page()
    }

    /// Without lists, every page ends a row, and nothing needs to look ahead.
    fn at_record_boundary(&mut self) -> Result<bool> {
        Ok(true)
    }
}

impl Iterator for Checked {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
