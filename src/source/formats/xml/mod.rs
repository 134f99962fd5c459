//! XML: an element for each row, whose attributes and children are its cells.
//!
//! The parser knows no DTD, so it expands no entity and opens no other file.

mod decoded;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::io::Read;

use quick_xml::XmlVersion;
use quick_xml::escape::{EscapeError, resolve_xml_entity};
use quick_xml::events::{BytesRef, BytesStart, Event};

use self::decoded::Decoded;
use super::named::{Kind, MAX_DEPTH, MAX_NAME, Named};
use crate::error::{Complaint, Result};
use crate::model::{Files, folded};
use crate::source::sink::{Ask, Sink};

const ADVICE: &str = "name the element of one row in the source's `record`";

pub fn read(
    bytes: &mut dyn Read,
    files: &Files,
    record: Option<&str>,
    ask: Ask,
    sink: &mut dyn Sink,
) -> Result<()> {
    let mut reader = quick_xml::Reader::from_reader(Decoded::new(bytes, files.encoding));
    reader.config_mut().expand_empty_elements = true;
    let mut walk = Walk::new(Named::new(ask, files.header.as_deref(), sink)?, record);
    let mut buffer = Vec::new();
    let mut row_line = 0;
    loop {
        ask.interrupt.check()?;
        buffer.clear();
        let line = reader.get_ref().line;
        let was_in_row = walk.is_in_row();
        if !was_in_row {
            reader.get_mut().taken = 0;
        }
        let step = match reader.read_event_into(&mut buffer) {
            Ok(Event::Start(element)) => walk.open(&element),
            Ok(Event::End(element)) => {
                walk.close(element.local_name().as_ref());
                Ok(())
            }
            Ok(Event::Text(text)) => walk.text(&text.xml10_content()),
            Ok(Event::CData(text)) => walk.text(&text.xml10_content()),
            Ok(Event::GeneralRef(reference)) => resolve(&reference).and_then(|text| walk.text(&text)),
            Ok(Event::Eof) => break,
            Ok(Event::Decl(_) | Event::DocType(_) | Event::Comment(_) | Event::PI(_) | Event::Empty(_)) => {
                Ok(())
            }
            Err(quick_xml::Error::Io(error)) => return Err(ask.refuse(Complaint::carried_by(&error))),
            Err(error) => Err(malformed(error)),
        };
        step.map_err(|problem| ask.refuse(problem.about(format_args!("line {line}"))))?;
        match (was_in_row, walk.is_in_row()) {
            // Rows that share a line still need a number each.
            (false, true) => row_line = line.max(row_line + 1),
            (true, false) => walk.rows.end_row(row_line)?,
            _ => {}
        }
    }
    if walk.depth > 0 {
        return Err(ask.refuse("is cut short: it ends inside an element").with_remedy("have it sent again"));
    }
    // A day may have no rows, but not the cells of some under another name.
    if let Some(record) = record
        && row_line == 0
        && 2 * walk.strays.len() > walk.rows.width()
    {
        return Err(ask.refuse(format!("has its columns in no element `{record}`")).with_remedy(ADVICE));
    }
    walk.rows.finish(walk.has_root, Some(format!("or {ADVICE}")))
}

fn malformed(error: impl Into<quick_xml::Error>) -> Complaint {
    match error.into() {
        quick_xml::Error::Escape(EscapeError::UnrecognizedEntity(_, name)) => entity(&name),
        error => {
            let cause = std::error::Error::source(&error).unwrap_or(&error);
            format!("is not well-formed XML, or is cut short: {:.200}", cause.to_string()).into()
        }
    }
}

fn resolve(reference: &BytesRef) -> Result<String, Complaint> {
    let name: &str = reference;
    let letter = reference.resolve_char_ref().map_err(malformed)?;
    letter.map(String::from).or(resolve_xml_entity(name).map(String::from)).ok_or_else(|| entity(name))
}

fn entity(name: &str) -> Complaint {
    Complaint::new(format!("uses the entity `&{name:.40};`, and only XML's own five are expanded"))
        .with_remedy("have the text written out")
}

/// An open element of the present row, or that row's own element.
struct Open {
    /// The length of the path without this element.
    outer: usize,
    is_nil: bool,
    has_children: bool,
    has_attributes: bool,
    /// Whether this element, too, has the rows' name.
    is_like_row: bool,
}

struct Walk<'a> {
    rows: Named<'a>,
    /// The folded name of the rows. Unless it is given, the first child of the root decides.
    record: Option<String>,
    is_given: bool,
    has_root: bool,
    depth: usize,
    open: Vec<Open>,
    /// The dotted name of the element in hand, within its row.
    path: String,
    text: String,
    /// Wanted names that came before any row.
    strays: HashSet<String>,
}

impl<'a> Walk<'a> {
    fn new(rows: Named<'a>, record: Option<&str>) -> Self {
        let record = record.map(|name| folded(name.rsplit(':').next().unwrap_or(name)));
        Self {
            rows,
            is_given: record.is_some(),
            record,
            has_root: false,
            depth: 0,
            open: Vec::new(),
            path: String::new(),
            text: String::new(),
            strays: HashSet::new(),
        }
    }

    fn is_in_row(&self) -> bool {
        !self.open.is_empty()
    }

    fn open(&mut self, element: &BytesStart) -> Result<(), Complaint> {
        if self.depth == 0 && std::mem::replace(&mut self.has_root, true) {
            return Err(Complaint::new("starts a second root element")
                .with_remedy("keep each document in a file of its own"));
        }
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(format!("is nested deeper than the limit of {MAX_DEPTH} levels").into());
        }
        let local = element.local_name();
        let name: &str = local.as_ref();
        let outer = self.path.len();
        if !self.is_given && self.depth == 2 {
            self.record.get_or_insert_with(|| folded(name));
        }
        let is_like_row = self
            .record
            .as_ref()
            .is_some_and(|record| name.chars().flat_map(char::to_lowercase).eq(record.chars()));
        // mysqldump writes a cell as `<field name="...">`.
        let own_name = match name {
            "field" if self.open.len() == 1 => element.try_get_attribute("name").map_err(malformed)?,
            _ => None,
        };
        match (self.open.last_mut(), &self.record) {
            (Some(parent), _) => {
                parent.has_children = true;
                let is_in_like_row = parent.is_like_row;
                match &own_name {
                    Some(attribute) => self.descend(
                        &attribute.normalized_value(XmlVersion::Implicit1_0).map_err(malformed)?,
                        false,
                    )?,
                    None => self.descend(name, is_in_like_row)?,
                }
            }
            (None, _) if is_like_row => {}
            (None, Some(first)) if !self.is_given => {
                return Err(Complaint::new(format!("has `{name:.40}` beside `{first:.40}` under its root"))
                    .with_remedy(ADVICE));
            }
            (None, _) => {
                let keys = element
                    .attributes()
                    .with_checks(false)
                    .flatten()
                    .map(|one| folded(one.key.local_name().as_ref()))
                    .collect::<Vec<_>>();
                self.strays
                    .extend(keys.into_iter().chain([folded(name)]).filter(|name| self.rows.wants(name)));
                return Ok(());
            }
        }
        self.text.clear();
        let is_like_row = is_like_row && self.is_in_row();
        let mut open = Open { outer, is_nil: false, has_children: false, has_attributes: false, is_like_row };
        // An attribute that repeats is a flaw if it is wanted, so the parser need not look for that.
        for attribute in element.attributes().with_checks(false) {
            let attribute = attribute.map_err(malformed)?;
            let value = attribute.normalized_value(XmlVersion::Implicit1_0).map_err(malformed)?;
            let (key, prefix) = attribute.key.decompose();
            match (prefix.as_ref().map(AsRef::<str>::as_ref), key.as_ref()) {
                (Some(_), "nil") => open.is_nil = matches!(value.trim(), "true" | "1"),
                (Some("xmlns" | "xsi"), _) | (None, "xmlns") => {}
                (None, "name") if own_name.is_some() => {}
                (_, key) => {
                    let length = self.path.len();
                    self.descend(key, is_like_row)?;
                    self.rows.put(&self.path, Kind::Text, &value);
                    self.path.truncate(length);
                    open.has_attributes = true;
                }
            }
        }
        self.open.push(open);
        Ok(())
    }

    fn descend(&mut self, name: &str, is_in_like_row: bool) -> Result<(), Complaint> {
        self.path.extend([if self.path.is_empty() { "" } else { "." }, name]);
        if self.path.len() > MAX_NAME {
            Err(format!("has a name longer than the limit of {MAX_NAME} bytes").into())
        } else if is_in_like_row && self.rows.wants(name) && !self.rows.wants(&self.path) {
            Err(Complaint::new("has a row inside a row, which would be lost")
                .with_remedy("have them written side by side"))
        } else {
            Ok(())
        }
    }

    fn text(&mut self, text: &str) -> Result<(), Complaint> {
        if self.is_in_row() {
            self.text.push_str(text);
        } else if self.depth == 0 && !text.trim().is_empty() {
            return Err(Complaint::new("has text outside its root element")
                .with_remedy("if it is no XML, set the source's `format`"));
        }
        Ok(())
    }

    fn close(&mut self, name: &str) {
        self.depth -= 1;
        let Some(open) = self.open.pop() else { return };
        let path = &self.path;
        let is_row = self.open.is_empty();
        let name = if is_row { name } else { path };
        let text = if open.is_nil { "" } else { &self.text };
        if open.has_children {
            if !is_row {
                self.rows
                    .put_nested(name, format_args!("has elements in it; name one, as in `{path}.child`"));
            }
        } else {
            let is_no_cell =
                text.trim().is_empty() && (is_row || open.has_attributes && !self.rows.wants(name));
            if !is_no_cell {
                self.rows.put(name, Kind::Text, text);
            }
        }
        self.path.truncate(open.outer);
    }
}
