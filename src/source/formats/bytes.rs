//! A file's bytes: unpacked, and fingerprinted on the way.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::error::{Complaint, Result};
use crate::model::{Compression, Files};
use crate::source::sink::{Ask, Stamp};

/// Any archive may unpack to this many bytes. Beyond that, it may unpack to only `MAX_EXPANSION` times its packed
/// bytes.
pub const FREE_BYTES: u64 = 64 << 20;
pub const MAX_EXPANSION: u64 = 250;

/// Has `read` take the file's content, from start to end.
pub fn stream(
    path: &Path,
    files: &Files,
    ask: Ask,
    read: impl FnOnce(&mut dyn Read) -> Result<()>,
) -> Result<Stamp> {
    let unreadable = |error| ask.refuse(Complaint::unreadable(error));
    let file = File::open(path).map_err(unreadable)?;
    let packed = Cell::new(0);
    let mut file = Fingerprinted { file, hasher: blake3::Hasher::new(), count: &packed };
    let mut content = Bounded {
        input: decompressed(path, files, &mut file).map_err(unreadable)?,
        count: 0,
        packed: &packed,
    };
    read(&mut content)?;
    // The rest is read too, because an archive's checksum comes last.
    io::copy(&mut content, &mut io::sink()).map_err(unreadable)?;
    drop(content);
    Ok(Stamp::new(packed.get(), file.hasher.finalize().to_string()))
}

/// Hands `read` the file and its length, for a format that is not read from start to end.
pub fn whole(path: &Path, ask: Ask, read: impl FnOnce(File, u64) -> Result<()>) -> Result<Stamp> {
    let unreadable = |error| ask.refuse(Complaint::unreadable(error));
    let about = path.metadata().map_err(unreadable)?;
    if !about.is_file() {
        return Err(ask.refuse("is no plain file, as its format needs").with_remedy("save it as one first"));
    }
    read(File::open(path).map_err(unreadable)?, about.len())?;
    Ok(Stamp::new(about.len(), fingerprint(path).map_err(unreadable)?))
}

/// The BLAKE3 hash of the file's bytes.
pub fn fingerprint(path: &Path) -> io::Result<String> {
    Ok(blake3::Hasher::new().update_reader(File::open(path)?)?.finalize().to_string())
}

pub fn decompressed<'r>(path: &Path, files: &Files, input: impl Read + 'r) -> io::Result<Box<dyn Read + 'r>> {
    Ok(match files.compression.unwrap_or(Compression::of_name(&path.to_string_lossy()).0) {
        Compression::None => Box::new(input),
        Compression::Gzip => Box::new(Archive("gzip", flate2::read::MultiGzDecoder::new(input))),
        Compression::Zstd => Box::new(Archive("zstd", zstd::Decoder::new(input)?)),
    })
}

/// A decompressor whose errors say what kind of archive it reads.
struct Archive<R>(&'static str, R);

impl<R: Read> Read for Archive<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1.read(buffer).map_err(|error| {
            io::Error::other(match error.kind() {
                io::ErrorKind::UnexpectedEof => {
                    Complaint::new(format!("the {} archive is cut short", self.0))
                        .with_remedy("have it sent again")
                }
                _ => Complaint::new(format!("it is no sound {} archive ({error})", self.0))
                    .with_remedy("have it sent again, or set `compression`"),
            })
        })
    }
}

struct Fingerprinted<'a> {
    file: File,
    hasher: blake3::Hasher,
    count: &'a Cell<u64>,
}

impl Read for Fingerprinted<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        self.count.set(self.hasher.update(&buffer[..count]).count());
        Ok(count)
    }
}

struct Bounded<'a, R> {
    input: R,
    count: u64,
    packed: &'a Cell<u64>,
}

impl<R: Read> Read for Bounded<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(buffer)?;
        self.count += count as u64;
        if self.count > FREE_BYTES + MAX_EXPANSION * self.packed.get() {
            return Err(io::Error::other(
                Complaint::new(format!(
                    "it unpacks to more than the limit of {MAX_EXPANSION} times its size"
                ))
                .with_remedy("if that is right, unpack it first"),
            ));
        }
        Ok(count)
    }
}
