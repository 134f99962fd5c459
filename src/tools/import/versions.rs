//! How a type 2 table writes down when its versions are valid.

use std::collections::{BTreeSet, HashMap};

use chrono::{Datelike, NaiveDate, NaiveDateTime, TimeDelta, Utc};

use super::Guess;
use super::found::{Found, is_temporal, moment};
use super::toml::{self, Lines, comment, line, quoted};
use super::write::inline;
use crate::db::{Filter, FoundColumn, Select};
use crate::error::Result;
use crate::model::{Column, ColumnType, OPEN, Rows, Value, pack};
use crate::naming::{CURRENT, ENDS, OF_THE_ROW, STARTS, says};

/// An end from this year on stands for "never". MySQL's TIMESTAMP reaches little further.
const FAR_YEAR: i32 = 2037;
const MEMBERS_SAMPLED: usize = 100;
const MARKS: [[&str; 2]; 7] =
    [["1", "0"], ["Y", "N"], ["y", "n"], ["T", "F"], ["Yes", "No"], ["YES", "NO"], ["true", "false"]];

#[derive(Clone, Copy)]
pub struct Dates<'a> {
    pub from: &'a FoundColumn,
    pub to: &'a FoundColumn,
    /// A column that is named like a current flag. The rows may yet show that it is none.
    pub flag: Option<&'a FoundColumn>,
}

impl<'a> Dates<'a> {
    /// Returns `None` for a table that keeps no versions.
    pub fn find(table: &'a Found) -> Guess<Option<Self>> {
        let is_end = |column: &FoundColumn| says(&column.name, &ENDS);
        let is_start = |column: &FoundColumn| says(&column.name, &STARTS) && !is_end(column);
        let of_the_row = |column: &FoundColumn| says(&column.name, &OF_THE_ROW);
        let is_date = |column: &FoundColumn| {
            is_temporal(column) || column.takes(ColumnType::DayNumber) && of_the_row(column)
        };
        let keys = table.unique_keys();
        let dates = table.usable().filter(|column| is_date(column));
        let is_in_key = |column: &FoundColumn| keys.iter().flatten().any(|part| part.name == column.name);
        let [from, to] = [&is_start as &dyn Fn(&FoundColumn) -> bool, &is_end].map(|is_it| {
            dates.clone().filter(|column| is_it(column)).min_by_key(|column| !of_the_row(column))
        });
        let flags = table.usable().filter(|column| !is_temporal(column) && says(&column.name, &CURRENT));
        let flag = flags.min_by_key(|column| !is_named_flag(column));
        let Some((from, to)) = from.zip(to) else {
            let mut marks =
                table.usable().filter(|column| (is_start(column) || is_end(column)) && of_the_row(column));
            return match marks.find(|column| is_in_key(column)) {
                Some(FoundColumn { name, .. }) => {
                    Err(format!("`{name}` suggests type 2 versions, but those need both a start and an end"))
                }
                None => Ok(None),
            };
        };
        let is_telling = |column: &FoundColumn| of_the_row(column) || is_in_key(column);
        let has_versions = is_telling(from) || is_telling(to) || flag.is_some_and(is_named_flag);
        Ok(has_versions.then_some(Self { from, to, flag }))
    }

    /// Whether a table that `find` has passed over has dates that are named like a start and an end.
    pub fn are_possible(table: &Found) -> bool {
        let has =
            |words: &[&str]| table.usable().any(|column| is_temporal(column) && says(&column.name, words));
        has(&STARTS) && has(&ENDS)
    }

    pub fn has(self, column: &FoundColumn) -> bool {
        [self.from, self.to].into_iter().chain(self.flag).any(|known| known.name == column.name)
    }

    /// The lines that state the conventions, and the name of the flag.
    pub fn conventions(self, table: &Found, key: &[Column]) -> Result<(Lines, Option<String>)> {
        let kinds = [table.typed(self.from)?.kind, table.typed(self.to)?.kind];
        let kind = match kinds[1] {
            _ if !is_temporal(self.to) => ColumnType::DayNumber,
            _ if kinds[0] == ColumnType::Timestamp && self.to.takes(kinds[0]) => kinds[0],
            kind => kind,
        };
        let from = self.from;
        let to = Column::new(&self.to.name, kind);
        let last = table.latest(&to, &[self.has_end(kind)])?;
        let (mark, why_open) = match last.filter(|last| last.year() >= FAR_YEAR.max(Utc::now().year() + 2)) {
            Some(last) => (Some(last), "the latest end"),
            None if self.to.nullable => (None, "the end allows NULL, and none is far ahead"),
            None => (Some(OPEN.into()), "CHECK it, as no row shows it"),
        };
        let open = mark.map(|mark| mark.date());
        let versions = self.sample(table, key, kind, open)?;
        let (exclusive, inclusive) = successions(&versions);
        let why_end = match exclusive.max(inclusive) {
            0 => "CHECK it, as no sampled version has a successor".to_owned(),
            most => format!("{most} of {} sampled successors begin that way", exclusive + inclusive),
        };
        let mut entries = vec![
            ("from", quoted(&from.name)),
            ("to", quoted(&to.name)),
            ("type", quoted(&kind.to_string())),
            ("end", quoted(if inclusive > exclusive { "inclusive" } else { "exclusive" })),
            ("open", mark.map_or(quoted("null"), toml::moment)),
        ];
        let flag = self.flag.and_then(|flag| Some((flag, marks(flag, &versions)?)));
        entries.extend(flag.as_ref().map(|(flag, [yes, no])| {
            let kind = flag.kinds[0].to_string();
            let keys = [("column", &flag.name), ("type", &kind), ("yes", yes), ("no", no)];
            ("current", inline(keys.map(|(key, text)| (key, quoted(text)))))
        }));
        let mut text =
            comment(&format!("`end`: {why_end}. `open`, the end of a current version: {why_open}."));
        text += &line("versions", &inline(entries), "");
        Ok((text, flag.map(|(flag, _)| flag.name.clone())))
    }

    fn has_end(self, kind: ColumnType) -> Filter<'a> {
        Filter::AtLeast(&self.to.name, Value::Date(self.to.room.days().start).stored_as(kind))
    }

    /// All versions of some members that have had several, or else of any.
    fn sample(
        self,
        table: &Found,
        key: &[Column],
        kind: ColumnType,
        open: Option<NaiveDate>,
    ) -> Result<Vec<Version>> {
        let to = self.to.name.as_str();
        let mut members = Rows::default();
        let end = Value::Date(open.unwrap_or(self.to.room.days().last())).stored_as(kind);
        let closed = [self.has_end(kind), Filter::Below(to, end)];
        let samples = [table.sample(key, &closed)?, table.sample(key, &[])?];
        let all = samples.iter().flat_map(|rows| rows.iter().take(MEMBERS_SAMPLED).map(Vec::from_iter));
        all.filter(|key| !key.contains(&Value::Null)).for_each(|key| members.push(key));
        if members.is_empty() {
            return Ok(Vec::new());
        }
        let mut columns = key.to_vec();
        columns.extend(
            [self.from, self.to].map(|column| Column::nullable(&column.name, table_kind(column, kind))),
        );
        columns.extend(self.flag.map(|flag| Column::nullable(&flag.name, ColumnType::LongText)));
        let names: Vec<_> = key.iter().map(|column| column.name.as_str()).collect();
        let rows = table
            .select(&columns, Select { filters: &[Filter::Among(&names, &members)], ..Select::default() })?;
        let version = |row: Vec<Value>| {
            let mut member = Vec::new();
            let validity = &row[key.len()..];
            row[..key.len()].iter().for_each(|value| pack(*value, &mut member));
            let to = moment(validity[1]).filter(|to| open.is_none_or(|open| to.date() < open));
            Version { member, from: moment(validity[0]), to, mark: validity.get(2).map(Value::to_string) }
        };
        Ok(rows.iter().map(|row| version(row.collect())).collect())
    }
}

fn is_named_flag(column: &FoundColumn) -> bool {
    says(&column.name, &CURRENT[..3])
        && (says(&column.name, &["is", "flag", "flg", "ind", "row"]) || !column.name.contains('_'))
}

fn table_kind(column: &FoundColumn, wanted: ColumnType) -> ColumnType {
    if column.takes(wanted) { wanted } else { column.kinds[0] }
}

struct Version {
    member: Vec<u8>,
    from: Option<NaiveDateTime>,
    /// A current version has no end.
    to: Option<NaiveDateTime>,
    mark: Option<String>,
}

/// How many versions begin at the end of the one before, and how many within a day after it.
fn successions(versions: &[Version]) -> (usize, usize) {
    let mut by_member = HashMap::<_, Vec<_>>::new();
    let mut counts = (0, 0);
    versions.iter().for_each(|version| by_member.entry(&version.member).or_default().push(version));
    for of_member in by_member.values_mut() {
        of_member.sort_by_key(|version| version.from);
        for gap in of_member.windows(2).filter_map(|pair| Some(pair[1].from? - pair[0].to?)) {
            counts.0 += usize::from(gap.is_zero());
            counts.1 += usize::from(TimeDelta::zero() < gap && gap <= TimeDelta::days(1));
        }
    }
    counts
}

/// What the column holds in current versions and in closed ones, if it follows nothing but that.
fn marks(flag: &FoundColumn, versions: &[Version]) -> Option<[String; 2]> {
    let [yes, no] = [true, false].map(|is_current| {
        let alike = versions.iter().filter(|version| version.to.is_none() == is_current);
        Vec::from_iter(alike.filter_map(|version| version.mark.as_deref()).collect::<BTreeSet<_>>())
    });
    let pair = match (yes.as_slice(), no.as_slice()) {
        (&[yes], &[no]) if yes != no && ![yes, no].contains(&"NULL") => [yes, no],
        _ if !is_named_flag(flag) => return None,
        ([yes], []) => *MARKS.iter().find(|pair| pair[0] == *yes)?,
        ([], [no]) => *MARKS.iter().find(|pair| pair[1] == *no)?,
        ([], []) => MARKS[usize::from(flag.kinds[0].is_text())],
        _ => return None,
    };
    Some(pair.map(str::to_owned))
}
