//! Reads all of a table's inputs into one extract.

use std::fmt::Display;
use std::path::Path;

use chrono::NaiveDate;

use super::header::Header;
use super::sink::{Ask, Joined, Sink, Stamp};
use super::sorting::Sorting;
use super::staging::StagingJudge;
use super::{Coverage, Delivery, Extract, Line, Part, Row, calendar, formats, landing, maps, query};
use crate::db::Database;
use crate::error::{Complaint, Error, ErrorKind, Result};
use crate::interrupt::Interrupt;
use crate::model::{Files, Source, Supply, Zone};

#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub zone: Zone,
    pub interrupt: &'a Interrupt,
    /// The warehouse, for the queries that run there.
    pub database: Option<&'a Database>,
    /// Whether a staging input or a map may have no rows.
    pub may_be_empty: bool,
    /// Without a judge, the bad rows of a staging input are passed over, which will do for a fingerprint.
    pub staging: Option<&'a dyn StagingJudge>,
}

impl Reader<'_> {
    /// Optional inputs that are not there are left out, unless none is there.
    pub fn read<'s>(self, source: &'s Source, coverage: Coverage) -> Result<Extract<'s>> {
        let day = coverage.own_day();
        require_whole(source, day)?;
        let mut sorting = self.sorting(source, coverage)?;
        for (position, input) in
            source.inputs.iter().enumerate().filter(|(_, input)| !input.optional || input.exists(day))
        {
            let wanted = &input.wanted(&source.fields, coverage.last_day());
            let name = &source.input_name(position, day);
            let ask = Ask { input, wanted, name, interrupt: self.interrupt };
            match &input.supply {
                Supply::Files(files) => read_files(&mut sorting, position, files, day, ask)?,
                Supply::Query(user_query) => {
                    sorting.take(position, name, |sink| query::read(self, user_query, coverage, ask, sink))?
                }
                Supply::Calendar(days) => {
                    sorting.take(position, name, |sink| calendar::read(days, ask, sink))?
                }
            }
        }
        sorting.finish()
    }

    /// Reads one file, for a source that has only files and only one input.
    pub fn read_file<'s>(self, source: &'s Source, path: &Path, coverage: Coverage) -> Result<Extract<'s>> {
        let input = &source.inputs[0];
        let mut sorting = self.sorting(source, coverage)?;
        let wanted = &input.wanted(&source.fields, coverage.last_day());
        let name = &path.display().to_string();
        if let Supply::Files(files) = &input.supply {
            let ask = Ask { input, wanted, name, interrupt: self.interrupt };
            sorting.take(0, name, |sink| formats::read(path, files, ask, sink))?;
        }
        sorting.finish()
    }

    /// Reads rows again that were once read from `delivery`. They must be in the order of their lines.
    pub fn read_again<'s>(
        self,
        source: &'s Source,
        day: NaiveDate,
        delivery: &Delivery,
        rows: &[(Line, Vec<String>)],
    ) -> Result<Extract<'s>> {
        let mut sorting = self.sorting(source, Coverage::OneDay(day))?;
        let mut record = Joined::default();
        for (number, part @ Part { name, header, .. }) in delivery.parts.iter().enumerate() {
            let refuse = |problem: Complaint| problem.about(name).into_error(ErrorKind::Refused);
            let mut rows_of_part = rows.iter().filter(|(line, _)| line.part == number).peekable();
            let input =
                part.input_in(source).or(rows_of_part.peek().is_none().then_some(0)).ok_or_else(|| {
                    refuse(
                        Complaint::new(
                            "came from a source whose path, query or constants have changed since",
                        )
                        .with_remedy("run its day again"),
                    )
                })?;
            let wanted = source.inputs[input].wanted(&source.fields, day);
            sorting.take(input, name, |sink| {
                if rows_of_part.peek().is_some() {
                    sink.start(Header::of_names(header.clone(), &wanted).map_err(refuse)?)?;
                }
                for (line, cells) in rows_of_part {
                    record.clear();
                    cells.iter().for_each(|cell| record.push(cell));
                    sink.add(line.number, record.as_str())?;
                }
                Ok(Stamp::default())
            })?;
        }
        sorting.finish()
    }

    /// Visits the rows of an input that has no rejects, so that any row with a problem refuses it. Returns what was
    /// read.
    pub fn each_sound_row(
        self,
        source: &Source,
        coverage: Coverage,
        mut visit: impl FnMut(&Row) -> Result<()>,
    ) -> Result<Delivery> {
        let mut extract = self.read(source, coverage)?;
        if !self.may_be_empty {
            extract.require_rows(false)?;
        }
        for day in extract.days() {
            extract.each_row(day, |row| match row.problems.first() {
                _ if row.is_filtered => Ok(()),
                Some(problem) => Err(Error::refused(problem.describe(&row.place()))),
                None => visit(&row),
            })?;
        }
        Ok(extract.counted_delivery(None))
    }

    /// The fingerprint of the delivery that `read` would give for the day now, or `None` if that cannot be told.
    /// It is of the same kind as the `earlier` one, which it is to be compared with.
    pub fn fingerprint(self, source: &Source, day: NaiveDate, earlier: &str) -> Option<String> {
        let mut parts = Vec::new();
        for (position, input) in source.inputs.iter().enumerate().filter(|(_, input)| input.exists(day)) {
            let fingerprints = match &input.supply {
                Supply::Files(files) => {
                    files.path.files(day).iter().map(|path| formats::fingerprint(path).ok()).collect()
                }
                Supply::Query(_) if source.date.is_some() && !source.is_dated => vec![None],
                Supply::Query(user_query) => {
                    let wanted = &input.wanted(&source.fields, day);
                    let name = &source.input_name(position, day);
                    let ask = Ask { input, wanted, name, interrupt: self.interrupt };
                    if earlier.ends_with(landing::DIGEST_SUFFIX) && user_query.url.is_none() {
                        vec![landing::fingerprint(self, user_query, day, ask).ok()]
                    } else {
                        vec![query::fingerprint(self, user_query, day, ask)]
                    }
                }
                Supply::Calendar(days) => vec![Some(calendar::fingerprint(days))],
            };
            parts.extend(fingerprints.into_iter().map(|fingerprint| Part {
                input: position,
                fingerprint,
                ..Part::default()
            }));
        }
        let maps = maps::fingerprint(source, &maps::read(self, source, day).ok()?);
        if !source.is_whole(day) {
            return None;
        }
        Delivery { parts, maps }.fingerprint()
    }

    pub(super) fn sorting<'s>(self, source: &'s Source, coverage: Coverage) -> Result<Sorting<'s>> {
        Ok(Sorting::new(source, self.zone, coverage, maps::read(self, source, coverage.own_day())?))
    }
}

pub(super) fn require_whole(source: &Source, day: NaiveDate) -> Result<()> {
    let missing = |name: &dyn Display| Error::refused(format!("{name} is missing"));
    match source.lacks(day) {
        Some(path) if source.awaited(day).as_ref() == Some(&path) => Err(missing(&path.display())
            .with_remedy("it is the source's `ready` marker, so the input has not come yet")),
        Some(path) => Err(missing(&path.display())),
        None if !source.exists(day) => Err(missing(&source.name_on(day))),
        None => Ok(()),
    }
}

fn read_files(sorting: &mut Sorting, position: usize, files: &Files, day: NaiveDate, ask: Ask) -> Result<()> {
    let paths = files.path.files(day);
    let take_all = |sorting: &mut Sorting| {
        paths.iter().try_for_each(|path| {
            let name = &path.display().to_string();
            sorting.take(position, name, |sink| formats::read(path, files, Ask { name, ..ask }, sink))
        })
    };
    if paths.len() > 1 && files.path.pick.is_none() && !sorting.picks_among_duplicates() {
        sorting.take_distinct(take_all)?;
    } else {
        take_all(sorting)?;
    }
    if paths.is_empty() || paths != files.path.files(day) {
        return Err(ask
            .refuse("changed while it was read: files came or went")
            .with_remedy("run again once their sender has finished"));
    }
    Ok(())
}
