//! Rows whose cells carry their own names, in any order, and may be left out.

use std::fmt::Display;

use indexmap::IndexMap;

use super::typed::{MAX_ROW, Values, choose};
use crate::error::Result;
use crate::model::{Wanted, spellings};
use crate::source::header::Header;
use crate::source::matching::Index;
use crate::source::sink::{Ask, SEPARATOR, Sink};

pub const MAX_DEPTH: usize = 64;
/// The most bytes in a name. In a dotted name, all its pieces count.
pub const MAX_NAME: usize = 1024;
/// This many rows are held back before the header is sent, since the header lists the columns that they showed.
const SAMPLE: usize = 1000;
/// Keys may be data, so only this many different ones are kept.
const MAX_NAMES: usize = 4096;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Kind {
    #[default]
    Absent,
    Text,
    Number,
    Flaw,
}

#[derive(Default)]
struct Column {
    name: String,
    was_seen: bool,
    /// Whether the column is only a later name in some `from`, and so no cell of the records.
    is_stand_in: bool,
    /// How like the column's name the key is that has filled it in the present row. A nearer key replaces that value.
    likeness: usize,
    kind: Kind,
    text: String,
}

pub struct Named<'a> {
    ask: Ask<'a>,
    sink: &'a mut dyn Sink,
    columns: Vec<Column>,
    index: Index,
    /// Pairs of a column that has other names, and the stand-in column for one of those names.
    stand_ins: Vec<[usize; 2]>,
    /// Names as the file spells them, each with its column and its likeness to that.
    spellings: IndexMap<String, Option<(usize, usize)>>,
    is_listed: bool,
    is_blank: bool,
    values: Values,
    /// The rows that wait for the header, each with its line and its count of cells. This is `None` once the header has
    /// been sent.
    waiting: Option<Vec<(u64, String, usize)>>,
    waiting_bytes: usize,
}

impl<'a> Named<'a> {
    /// `listed` are the columns that the file has, even if no row shows them.
    pub fn new(ask: Ask<'a>, listed: Option<&[String]>, sink: &'a mut dyn Sink) -> Result<Self> {
        if let Some(listed) = listed {
            choose(listed.to_vec(), ask.wanted)
                .map_err(|problem| ask.refuse(problem.about("by its `header`")))?;
        }
        let mut named = Self {
            ask,
            sink,
            columns: Vec::new(),
            index: Index::default(),
            stand_ins: Vec::new(),
            spellings: IndexMap::new(),
            is_listed: listed.is_some(),
            is_blank: true,
            values: Values::new(ask),
            waiting: Some(Vec::new()),
            waiting_bytes: 0,
        };
        let all_listed = if ask.wanted.is_empty() { listed.unwrap_or_default() } else { &[] };
        for name in
            all_listed.iter().map(String::as_str).chain(ask.wanted.iter().map(|column| column.names[0]))
        {
            named.column(name, false);
        }
        for Wanted { names, .. } in ask.wanted {
            for other in &names[1..] {
                let pair = [named.column(names[0], false), named.column(other, true)];
                named.stand_ins.push(pair);
            }
        }
        Ok(named)
    }

    /// The position of the column with just that name, which is added if it is new.
    fn column(&mut self, name: &str, is_stand_in: bool) -> usize {
        if let Some((0, &[known, ..])) = self.index.nearest(name) {
            return known;
        }
        self.index.add(name, self.columns.len());
        self.columns.push(Column { name: name.to_owned(), is_stand_in, ..Column::default() });
        self.columns.len() - 1
    }

    fn find(&self, name: &str) -> Option<(usize, usize)> {
        match self.index.nearest(name)? {
            (likeness, &[only]) => Some((only, likeness)),
            _ => None,
        }
    }

    pub fn wants(&self, name: &str) -> bool {
        self.spellings.get(name).copied().unwrap_or_else(|| self.find(name)).is_some()
    }

    /// The number of cells in a record.
    pub fn width(&self) -> usize {
        self.columns.iter().take_while(|column| !column.is_stand_in).count()
    }

    /// Gives the present row a value under this name. The empty text is NULL.
    pub fn put(&mut self, name: &str, kind: Kind, text: &str) {
        self.is_blank = self.is_blank && text.trim().is_empty();
        let place = match self.spellings.get(name) {
            Some(&place) => place,
            None => self.learn(name),
        };
        let Some((column, likeness)) = place.map(|(at, likeness)| (&mut self.columns[at], likeness)) else {
            return;
        };
        if column.kind == Kind::Absent || likeness < column.likeness {
            column.set(kind, text);
            column.likeness = likeness;
        } else if likeness == column.likeness {
            column.set(Kind::Flaw, "comes more than once in its row");
        }
    }

    /// Notes that the name holds other values, and so is no column.
    pub fn put_nested(&mut self, name: &str, reason: impl Display) {
        if !self.ask.wanted.is_empty() && self.wants(name) {
            self.put(name, Kind::Flaw, &reason.to_string());
        }
    }

    /// Notes that the name holds a list, in which no dotted name leads to one value.
    pub fn put_list(&mut self, name: &str) {
        let [.., prefix] = spellings(&format!("{name}."));
        let is_inside = |column: &&mut Column| {
            column.name.contains('.') && spellings(&column.name)[2].starts_with(&prefix)
        };
        for column in self.columns.iter_mut().filter(is_inside) {
            column.set(Kind::Flaw, "is inside a list");
        }
        self.put(name, Kind::Flaw, "is a list, not one value");
    }

    fn learn(&mut self, name: &str) -> Option<(usize, usize)> {
        let has_room = self.spellings.len() < MAX_NAMES;
        if has_room && self.ask.wanted.is_empty() && !self.is_listed && self.waiting.is_some() {
            self.column(name, false);
        }
        let place = self.find(name);
        if has_room {
            self.spellings.insert(name.to_owned(), place);
        }
        place
    }

    pub fn end_row(&mut self, line: u64) -> Result<()> {
        self.values.clear();
        for &pair in &self.stand_ins {
            if let Ok([column, other]) = self.columns.get_disjoint_mut(pair)
                && column.kind == Kind::Absent
                && other.kind != Kind::Absent
            {
                column.set(other.kind, &other.text);
            }
        }
        for column in &mut self.columns {
            match std::mem::take(&mut column.kind) {
                _ if column.is_stand_in => {}
                Kind::Absent => self.values.null(),
                Kind::Text => self.values.text(&column.text),
                Kind::Number => self.values.number(&column.text),
                Kind::Flaw => self.values.flaw(&column.text),
            }
        }
        if std::mem::replace(&mut self.is_blank, true) {
            return Ok(());
        }
        let width = self.waiting.as_ref().map_or(0, |_| self.width());
        let record = self.values.record(line).map_err(|problem| self.ask.refuse(problem))?;
        let Some(waiting) = &mut self.waiting else { return self.sink.add(line, record) };
        waiting.push((line, record.to_owned(), width));
        self.waiting_bytes += record.len();
        if waiting.len() == SAMPLE || self.waiting_bytes > MAX_ROW { self.start() } else { Ok(()) }
    }

    fn start(&mut self) -> Result<()> {
        let Some(waiting) = self.waiting.take() else { return Ok(()) };
        let names = self.columns[..self.width()].iter().map(|column| column.name.clone()).collect();
        let header = Header::of_names(names, self.ask.wanted).map_err(|problem| self.ask.refuse(problem))?;
        let unread = self.spellings.iter().filter(|(_, place)| place.is_none()).map(|(name, _)| name.clone());
        self.sink.start(Header { unread: unread.collect(), ..header })?;
        for (line, mut record, cells) in waiting {
            record.extend((cells.max(1)..self.width()).map(|_| char::from(SEPARATOR)));
            self.sink.add(line, &record)?;
        }
        Ok(())
    }

    /// `is_whole` says that the file shows its end, so that having no rows is no accident. `other_remedy` is
    /// offered for a missing column, after the usual remedies.
    pub fn finish(mut self, is_whole: bool, other_remedy: Option<String>) -> Result<()> {
        if self.waiting.as_ref().is_some_and(Vec::is_empty) {
            return if (is_whole || self.is_listed) && !self.columns.is_empty() {
                self.start()
            } else {
                Ok(())
            };
        }
        let seen = self.columns.iter().filter(|column| column.was_seen).map(|column| &column.name);
        let others = self.spellings.iter().filter(|(_, place)| place.is_none()).map(|(name, _)| name);
        let names = seen.chain(others.take(100)).cloned().collect();
        if !self.is_listed
            && let Err(problem) = Header::of_names(names, self.ask.wanted)
        {
            let mut problem = problem.with_sentence(
                "If every row may leave a column out, list the columns in the source's `header`",
            );
            if let Some(remedy) = other_remedy {
                problem = problem.with_remedy(remedy);
            }
            return Err(self.ask.refuse(problem));
        }
        self.start()
    }
}

impl Column {
    fn set(&mut self, kind: Kind, text: &str) {
        self.kind = kind;
        self.was_seen = true;
        text.clone_into(&mut self.text);
    }
}
