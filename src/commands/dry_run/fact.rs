//! The dry run of a fact's input: its lookups, and the keys that its rows end up with.

use std::collections::{BTreeMap, HashMap};

use chrono::NaiveDate;

use super::{Audience, DryRun, KnownMembers, Roster, RowKeys, each_input, judge_rows};
use crate::engine::inspect::versions::{Keys, Which, whole_key};
use crate::engine::runtime::Executor;
use crate::engine::stage::fact_rows::key_or_reject;
use crate::engine::stage::source_reader::SourceReader;
use crate::error::Result;
use crate::journal::Rejected;
use crate::model::{
    DateRange, Days, Fact, Lookup, Missing, Operation, Origin, UNKNOWN_KEY, Value, Warehouse, pack,
};
use crate::scd::KeyIndex;
use crate::source::{Extract, Row};

/// The keys that a dimension's table has, by the day of the fact's rows and the position of the dimension.
type StoredKeys = BTreeMap<(NaiveDate, usize), KeyIndex>;

impl<A: Audience> DryRun<'_, A> {
    /// Judges the fact's input of `today`. Returns the days that have sound rows.
    pub fn fact(
        &mut self,
        fact: &Fact,
        reader: &mut SourceReader,
        today: NaiveDate,
        mut row_keys: Option<&mut RowKeys>,
    ) -> Result<Days> {
        let Self { executor, audience, members } = self;
        let mut sound_days = Vec::new();
        each_input(executor, audience, reader, today, |audience, mut validator, extract| {
            let days = if fact.takes_changes() { extract.days() } else { vec![today] };
            let kept_before = row_keys.as_ref().map(|keys| keys.first_day);
            let stored = read_stored_keys(executor, fact, extract, members, (&days, today), kept_before)?;
            if let Some(row_keys) = &mut row_keys {
                row_keys.open(executor.target, &days, today)?;
            }
            for day in days {
                let warehouse = executor.target.warehouse;
                let mut rows =
                    DayRows { warehouse, fact, members, stored: &stored, day, today, shared: HashMap::new() };
                let mut is_sound = false;
                judge_rows(&mut validator, extract, day, audience, |row| {
                    rows.judge(row, row_keys.as_deref_mut())?;
                    is_sound |= row.problems.is_empty() && !row.is_filtered;
                    Ok(())
                })?;
                for first in rows.shared.into_values().filter(|first| first.has_twin) {
                    validator.reject(&first.row)?;
                }
                sound_days.extend(is_sound.then_some(DateRange::day(day)));
            }
            audience.hear(validator.verdict())
        })?;
        Ok(Days::union(sound_days))
    }
}

/// A type 1 member has no versions, so it is enough that it has come by the day of the input.
fn lookup_day(warehouse: &Warehouse, lookup: &Lookup, day: NaiveDate, today: NaiveDate) -> NaiveDate {
    if warehouse.dimensions[lookup.dimension].is_versioned() { day } else { today }
}

/// Whether only the row's key counts, and its other values are not loaded.
fn only_names_key(row: &Row) -> bool {
    row.operation == Operation::Delete || row.is_skipped_update
}

fn natural_key(lookup: &Lookup, row: &Row) -> Vec<u8> {
    Value::packed(lookup.fields.iter().map(|&field| row.values[field]))
}

/// Has the rosters hold the members that the rows name, and reads what none knows: the members of earlier days, and the surrogate keys in rows from before `kept_before`.
fn read_stored_keys(
    executor: &Executor,
    fact: &Fact,
    extract: &mut Extract,
    members: &mut [KnownMembers],
    (days, today): (&[NaiveDate], NaiveDate),
    kept_before: Option<NaiveDate>,
) -> Result<StoredKeys> {
    let warehouse = executor.target.warehouse;
    let mut wanted = BTreeMap::<_, (NaiveDate, Keys)>::new();
    for &day in days {
        for (position, lookup) in fact.lookups() {
            let as_of = lookup_day(warehouse, lookup, day, today);
            let roster = members[lookup.dimension].roster.as_ref();
            if roster.is_none_or(|roster| as_of < roster.first_day) {
                wanted.insert((day, lookup.dimension), (as_of, Keys::new()));
            } else if let Some(first) =
                kept_before.filter(|first| day < *first && fact.key.contains(&position))
            {
                wanted.insert((day, lookup.dimension), (first - chrono::Days::new(1), Keys::new()));
            }
        }
    }
    wanted.retain(|(_, dimension), _| members[*dimension].stored.is_some());
    // A file of changes names few members on each of many days.
    let by_name = |known: &KnownMembers| fact.takes_changes() || known.by_name;
    let awaits_names = |known: &KnownMembers| known.roster.as_ref().is_some_and(Roster::awaits_names);
    let mut for_rosters: Vec<_> = members.iter().map(|known| awaits_names(known).then(Keys::new)).collect();
    if wanted.keys().any(|(_, dimension)| by_name(&members[*dimension]))
        || fact.lookups().any(|(_, lookup)| for_rosters[lookup.dimension].is_some())
    {
        extract.preview(days, |day, row| {
            for (_, lookup) in fact.lookups() {
                let key = whole_key(lookup.fields.iter().map(|&field| row.values[field]));
                if let Some(named) = &mut for_rosters[lookup.dimension] {
                    named.extend(key.clone());
                }
                if by_name(&members[lookup.dimension])
                    && let Some((_, named)) = wanted.get_mut(&(day, lookup.dimension))
                {
                    named.extend(key);
                }
            }
            executor.interrupt().check()
        })?;
    }
    for (known, named) in members.iter_mut().zip(for_rosters) {
        if let Some((roster, named)) = known.roster.as_mut().zip(named) {
            roster.hold(named)?;
        }
    }
    let mut stored = StoredKeys::new();
    for ((day, dimension), (as_of, named)) in wanted {
        let Some(versions) = members[dimension].stored else { continue };
        let which = if by_name(&members[dimension]) { Which::Natural(&named) } else { Which::All };
        stored.insert(
            (day, dimension),
            versions.keys_on(&mut executor.target.database.session()?, which, as_of)?,
        );
    }
    Ok(stored)
}

/// One day's rows of one input.
struct DayRows<'r, 'a> {
    warehouse: &'r Warehouse,
    fact: &'r Fact,
    members: &'r mut [KnownMembers<'a>],
    stored: &'r StoredKeys,
    day: NaiveDate,
    /// The day of the input. A file of changes may have rows of earlier days.
    today: NaiveDate,
    /// The first row of each key that holds the unknown member, and that other members may therefore share.
    shared: HashMap<Vec<u8>, FirstRow>,
}

struct FirstRow {
    row: Rejected,
    has_twin: bool,
}

impl DayRows<'_, '_> {
    fn judge(&mut self, row: &mut Row, row_keys: Option<&mut RowKeys>) -> Result<()> {
        let fact = self.fact;
        let mut unknown = Vec::new();
        for (position, lookup) in fact.lookups() {
            if !only_names_key(row) || fact.key.contains(&position) {
                let found = self.find(lookup, row)?.then_some(0);
                if key_or_reject(self.warehouse, lookup, found, row, self.day) == Value::Int(UNKNOWN_KEY) {
                    unknown.push(position);
                }
            }
        }
        let may_share_key = fact.key.iter().any(|position| unknown.contains(position));
        if row.is_skipped_update && (!row.problems.is_empty() || row_keys.is_none()) {
            // No loaded row has a member that is not there.
            row.problems.clear();
            return Ok(());
        }
        if !row.problems.is_empty() || row_keys.is_none() && !may_share_key {
            return Ok(());
        }
        let key =
            self.packed_key(row, &unknown, row_keys.as_ref().is_some_and(|keys| self.day < keys.first_day));
        if let Some(row_keys) = row_keys {
            row_keys.apply(row, &key, self.day);
            return Ok(());
        }
        let problem =
            row.problem(&fact.source.key, "is a duplicate key, as unknown members share one key".into());
        if let Some(first) = self.shared.get_mut(&key) {
            first.has_twin = true;
            row.problems.push(problem);
        } else {
            let row = Rejected { line: row.line, cells: Vec::new(), problems: vec![problem] };
            self.shared.insert(key, FirstRow { row, has_twin: false });
        }
        Ok(())
    }

    /// Whether the row's member is there, or is inferred now.
    fn find(&mut self, lookup: &Lookup, row: &Row) -> Result<bool> {
        let as_of = lookup_day(self.warehouse, lookup, self.day, self.today);
        let natural_key = natural_key(lookup, row);
        let roster = self.members[lookup.dimension].roster.as_mut();
        let is_there = match (&roster, self.stored.get(&(self.day, lookup.dimension))) {
            (Some(roster), _) if roster.first_day <= as_of => roster.has(&natural_key, as_of),
            (_, Some(stored)) => stored.get(&natural_key).is_some(),
            _ => return Ok(true),
        };
        let infers = lookup.missing == Missing::Infer && row.problems.is_empty() && !only_names_key(row);
        if !is_there
            && infers
            && let Some(roster) = roster
        {
            roster.infer(&natural_key, as_of)?;
        }
        // A member that only an earlier file of the dry run has inferred is not in the table.
        Ok(is_there || lookup.missing == Missing::Infer)
    }

    /// On a day that keeps its rows, a member is known by its surrogate key, as it is in those rows.
    fn packed_key(&self, row: &Row, unknown: &[usize], keeps_rows: bool) -> Vec<u8> {
        let mut packed = Vec::new();
        for position in &self.fact.key {
            match &self.fact.origins[*position] {
                Origin::Field(field) => pack(row.values[*field], &mut packed),
                Origin::Lookup(_) if unknown.contains(position) => pack(Value::Null, &mut packed),
                Origin::Lookup(lookup) => {
                    let natural_key = natural_key(lookup, row);
                    let stored = self
                        .stored
                        .get(&(self.day, lookup.dimension))
                        .and_then(|keys| keys.get(&natural_key));
                    match stored {
                        Some(entry) if keeps_rows => pack(entry.surrogate_key.into(), &mut packed),
                        _ => {
                            pack("member".into(), &mut packed);
                            packed.extend(natural_key);
                        }
                    }
                }
            }
        }
        packed
    }
}
