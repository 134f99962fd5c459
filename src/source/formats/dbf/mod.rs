//! DBF, as dBASE III and IV, Clipper and FoxPro write it: a header, then records of one length.
//!
//! The `dbase` crate reads numbers as floats, and cannot open a table with a field that may be NULL. So the layout is here.

mod code_page;
mod field;
#[cfg(test)]
mod tests;

use std::io::{self, BufReader, Read};

use self::code_page::CodePage;
use self::field::{DESCRIPTOR, Field};
use super::typed::{Values, choose};
use crate::error::{Complaint, Result};
use crate::model::{Files, Wanted, folded};
use crate::source::header::Header;
use crate::source::matching::missing;
use crate::source::sink::{Ask, Sink};

const MAX_NAME: usize = 10;
const END_OF_FILE: u8 = 0x1A;

struct Table {
    count: u32,
    length: usize,
    is_fox: bool,
    page: CodePage,
    fields: Vec<Field>,
}

pub fn read(
    bytes: &mut dyn Read,
    files: &Files,
    dos_code_page: Option<u16>,
    ask: Ask,
    sink: &mut dyn Sink,
) -> Result<()> {
    let mut bytes = BufReader::with_capacity(1 << 16, bytes);
    let refuse = |problem: Complaint| ask.refuse(problem);
    let table = Table::read(&mut bytes).map_err(refuse)?;
    let page = dos_code_page.map(CodePage::Dos).or(files.encoding.map(CodePage::Web)).unwrap_or(table.page);
    let (header, chosen) = table.columns(page, ask.wanted).map_err(refuse)?;
    let names = header.names.clone();
    let flags = table.fields.iter().find(|field| field.holds_flags());
    sink.start(header)?;
    let mut record = vec![0; table.length];
    let mut values = Values::new(ask);
    let miscounted = |found: &str| {
        Complaint::new(format!("counts {} records in its header, but has {found}", table.count))
            .with_remedy("have it sent again")
    };
    for line in 1..=u64::from(table.count) {
        ask.interrupt.check()?;
        let cut = || miscounted(&format!("only {}, so it is cut short", line - 1));
        bytes.read_exact(&mut record).map_err(|error| refuse(unreadable(error, cut)))?;
        match record[0] {
            b'*' => continue,
            b' ' | 0 => {}
            END_OF_FILE => return Err(refuse(cut())),
            _ => {
                return Err(
                    ask.refuse(format!("is damaged: record {line} is marked neither as kept nor as deleted"))
                );
            }
        }
        values.clear();
        for (field, name) in chosen.iter().zip(&names) {
            let pushed = field.push(
                &record,
                flags.map_or(&[], |flags| &record[flags.place.clone()]),
                page,
                &mut values,
            );
            pushed.map_err(|problem| refuse(problem.about(format_args!("record {line}, field `{name}`"))))?;
        }
        let is_unfilled = |field: &Field| {
            field.holds_flags() || record[field.place.clone()].iter().all(|byte| matches!(byte, b' ' | 0))
        };
        if !(values.is_blank() && table.fields.iter().all(is_unfilled)) {
            sink.add(line, values.record(line).map_err(refuse)?)?;
        }
    }
    // DOS left a few old bytes after the mark of the end.
    let rest = bytes.bytes().skip_while(|byte| matches!(byte, Ok(0 | END_OF_FILE))).take(table.length);
    match rest.collect::<io::Result<Vec<_>>>() {
        Ok(rest) if rest.len() < table.length => Ok(()),
        Ok(_) => Err(refuse(miscounted("more"))),
        Err(error) => Err(refuse(Complaint::unreadable(error))),
    }
}

pub fn record_length(mut start: &[u8]) -> Option<usize> {
    Table::read(&mut start).ok().map(|table| table.length)
}

fn unreadable(error: io::Error, cut: impl FnOnce() -> Complaint) -> Complaint {
    if error.kind() == io::ErrorKind::UnexpectedEof { cut() } else { Complaint::unreadable(error) }
}

impl Table {
    fn read(bytes: &mut impl Read) -> Result<Self, Complaint> {
        let foreign = || {
            Complaint::new("is cut short, or no DBF file")
                .with_remedy("have it sent again, or set the source's `format`")
        };
        let mut head = [0; DESCRIPTOR];
        bytes.read_exact(&mut head).map_err(|error| unreadable(error, foreign))?;
        let [start, length] = [8, 10].map(|at| usize::from(u16::from_le_bytes([head[at], head[at + 1]])));
        let mut descriptors = vec![0; start.saturating_sub(DESCRIPTOR)];
        bytes.read_exact(&mut descriptors).map_err(|error| unreadable(error, foreign))?;
        let is_fox = matches!(head[0], 0x30..=0x32);
        match field::fields(&descriptors, length, is_fox).filter(|fields| !fields.is_empty()) {
            None if head[0] & 7 == 4 => Err(Complaint::new("is a table of dBASE 7, which cannot be read")
                .with_remedy("have it saved for dBASE IV")),
            None => Err(foreign()),
            Some(_) if head[14] == 1 => {
                Err(Complaint::new("is in the middle of a transaction").with_remedy("have it sent again"))
            }
            Some(_) if head[15] == 1 => {
                Err(Complaint::new("is encrypted").with_remedy("have it saved without a password"))
            }
            Some(fields) => {
                let count = u32::from_le_bytes([head[4], head[5], head[6], head[7]]);
                Ok(Self { count, length, is_fox, page: CodePage::of_mark(head[29]), fields })
            }
        }
    }

    fn columns(&self, page: CodePage, wanted: &[Wanted]) -> Result<(Header, Vec<&Field>), Complaint> {
        let is_offered = |field: &&Field| {
            !field.holds_flags() && (!wanted.is_empty() || field.obstacle(self.is_fox).is_none())
        };
        let fields: Vec<_> = self.fields.iter().filter(is_offered).collect();
        let names = fields.iter().map(|field| page.decode(&field.name).map(|name| name.trim().to_owned()));
        let names: Vec<_> =
            names.collect::<Result<_, _>>().map_err(|problem| problem.about("has a field whose name"))?;
        let find = |name: &str| names.iter().find(|stored| folded(stored) == folded(name));
        for name in missing(&names, wanted).iter().flat_map(|column| &column.names) {
            if let Some(short) = name.get(..MAX_NAME).and_then(find) {
                return Err(Complaint::new(format!(
                    "lacks the column `{name}`, since DBF cuts names to {MAX_NAME} characters"
                ))
                .with_remedy(format!(
                    "if `{short}` is it, give the source `columns = {{ {name} = \"{short}\" }}`"
                )));
            }
        }
        let (header, chosen) = choose(names, wanted)?;
        let chosen: Vec<_> = chosen.into_iter().map(|at| fields[at]).collect();
        match chosen
            .iter()
            .zip(&header.names)
            .find_map(|(field, name)| Some((field.obstacle(self.is_fox)?, name)))
        {
            Some((kind, name)) => Err(Complaint::new(format!("has {kind} in the column `{name}`"))
                .with_remedy("have it copied to a character field, or leave it out")),
            None => {
                let texts = (0..chosen.len()).filter(|&at| chosen[at].is_text()).collect();
                Ok((Header { texts, ..header }, chosen))
            }
        }
    }
}
