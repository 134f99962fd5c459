//! An XML file's bytes as UTF-8, with its lines counted and a bound on what the parser may hold.

use std::io::{self, BufRead, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use quick_xml::events::Event;

use crate::error::{Complaint, Symptom};
use crate::source::formats::typed::MAX_ROW;

const BLOCK: u64 = 64 << 10;

pub struct Decoded<'a> {
    input: &'a mut dyn Read,
    stated: Option<&'static Encoding>,
    /// There is no decoder until the start of the file has been seen.
    decoder: Option<Decoder>,
    text: String,
    position: usize,
    is_ended: bool,
    is_undecodable: bool,
    pub line: u64,
    /// The bytes that were taken since the reader last set this to zero.
    pub taken: usize,
}

impl<'a> Decoded<'a> {
    /// A byte-order mark overrides `stated`, and that overrides the declaration.
    pub fn new(input: &'a mut dyn Read, stated: Option<&'static Encoding>) -> Self {
        Self {
            input,
            stated,
            decoder: None,
            text: String::new(),
            position: 0,
            is_ended: false,
            is_undecodable: false,
            line: 1,
            taken: 0,
        }
    }

    fn refill(&mut self) -> Result<(), Complaint> {
        let mut block = Vec::new();
        let count = self.input.take(BLOCK).read_to_end(&mut block).map_err(Complaint::unreadable)?;
        let decoder = match &mut self.decoder {
            Some(decoder) => decoder,
            none => none.insert(self.stated.map_or_else(|| declared(&block), Ok)?.new_decoder()),
        };
        self.position = 0;
        self.is_ended = (count as u64) < BLOCK;
        self.text.clear();
        self.text.reserve(decoder.max_utf8_buffer_length_without_replacement(count).unwrap_or(0));
        let (result, _) = decoder.decode_to_string_without_replacement(&block, &mut self.text, self.is_ended);
        self.is_undecodable = result != DecoderResult::InputEmpty;
        Ok(())
    }
}

fn declared(start: &[u8]) -> Result<&'static Encoding, Complaint> {
    let Ok(Event::Decl(declaration)) = quick_xml::Reader::from_reader(start.trim_ascii_start()).read_event()
    else {
        return Ok(UTF_8);
    };
    let Some(Ok(label)) = declaration.encoding() else { return Ok(UTF_8) };
    // A declaration that says UTF-16 could not have been read here if that were true.
    let encoding = Encoding::for_label_no_replacement(label.as_bytes()).map(Encoding::output_encoding);
    encoding.ok_or_else(|| {
        Complaint::new(format!("declares the unknown encoding `{label:.40}`"))
            .with_remedy("set the source's `encoding`")
            .showing(Symptom::WrongEncoding)
    })
}

/// Its errors carry a `Complaint` about the file.
impl BufRead for Decoded<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.taken > MAX_ROW {
            return Err(io::Error::other(
                Complaint::new(format!(
                    "line {} passes the limit of {} MiB for a row or a field",
                    self.line,
                    MAX_ROW >> 20
                ))
                .with_remedy("check that `record` names the element of one row"),
            ));
        }
        while self.position == self.text.len() {
            match &self.decoder {
                Some(decoder) if self.is_undecodable => {
                    return Err(io::Error::other(
                        Complaint::new(format!(
                            "line {} is not valid {}",
                            self.line,
                            decoder.encoding().name()
                        ))
                        .with_remedy("set the source's `encoding`, for instance to \"windows-1252\"")
                        .showing(Symptom::WrongEncoding),
                    ));
                }
                _ if self.is_ended => break,
                _ => self.refill().map_err(io::Error::other)?,
            }
        }
        Ok(&self.text.as_bytes()[self.position..])
    }

    fn consume(&mut self, count: usize) {
        let taken = &self.text.as_bytes()[self.position..self.position + count];
        self.line += taken.iter().filter(|byte| **byte == b'\n').count() as u64;
        self.position += count;
        self.taken += count;
    }
}

impl Read for Decoded<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}
