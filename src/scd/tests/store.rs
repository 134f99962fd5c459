//! Drives `Members` as `engine::stage::dimension` and `engine::stage::undo` do, with the table and the journal in memory.

use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;

use chrono::NaiveDate;

use super::table::{Stage, Table};
use super::{Design, Input, Line, day};
use crate::db::Change;
use crate::model::{FIRST_DAY, OPEN, Value, Warehouse};
use crate::scd::{Before, Inverse, KeptDelta, Members, RowShape, UndoLog};

/// What the journal keeps of one day's load.
#[derive(Clone)]
struct Load {
    day: NaiveDate,
    keys: Range<i64>,
}

#[derive(Clone)]
struct FormerValue {
    day: NaiveDate,
    key: i64,
    column: String,
    value: Option<String>,
}

#[derive(Clone)]
pub struct Store {
    design: Design,
    warehouse: Rc<Warehouse>,
    pub table: Table,
    /// For each day, the surrogate keys that its facts were given.
    pub fact_keys: Vec<Vec<Option<i64>>>,
    /// The journal's records and the batches' stages are in the order in which they were written.
    loads: Vec<Load>,
    former_values: Vec<FormerValue>,
    stages: Vec<Stage>,
    next_key: i64,
}

fn natural_key(id: i64) -> Vec<u8> {
    Value::packed([Value::Int(id)])
}

impl Store {
    pub fn new(design: Design) -> Self {
        let warehouse = Rc::new(design.warehouse());
        let table = Table::new(warehouse.dimensions[0].columns.len(), design.scd == 2, design.is_adopted);
        Self {
            design,
            warehouse,
            table,
            fact_keys: Vec::new(),
            loads: Vec::new(),
            former_values: Vec::new(),
            stages: Vec::new(),
            next_key: 1,
        }
    }

    pub fn shape(&self) -> RowShape<'_> {
        RowShape::of(&self.warehouse.dimensions[0])
    }

    /// Returns the changes that the last batch applied.
    pub fn last_changes(&self) -> Vec<Change> {
        self.stages.last().unwrap().iter().filter_map(|(change, _)| *change).collect()
    }

    /// Loads one batch that starts on the day numbered `first`. If that is the newest loaded day, it is a rerun.
    pub fn load(&mut self, first: usize, inputs: &[Input]) {
        let mut members = self.read_members(day(first));
        self.load_with(&mut members, first, inputs);
    }

    /// Loads a batch for each day, and carries the members over from one to the next as a backfill does.
    pub fn backfill(&mut self, first: usize, inputs: &[Input]) {
        let mut members = self.read_members(day(first));
        for (number, input) in (first..).zip(inputs.chunks(1)) {
            self.load_with(&mut members, number, input);
            members.settle();
        }
    }

    fn read_members(&self, first: NaiveDate) -> Members {
        let shape = self.shape();
        let mut members = Members::new(&shape, self.next_key);
        members.expected = self.table.rows.len();
        let is_rerun = self.loads.last().is_some_and(|load| load.day == first);
        let log = is_rerun.then(|| self.undo_log(first));
        let overwritten: Vec<_> = log.iter().flat_map(UndoLog::overwritten_keys).collect();
        let rows = || self.table.rows.values();
        let current = rows().filter(|row| row.valid_to == OPEN);
        let closed_on_the_day = rows().filter(|row| row.valid_to == first);
        let closed_before = rows().filter(|row| row.valid_to < first && overwritten.contains(&row.key));
        for row in current.chain(closed_on_the_day).chain(closed_before) {
            let values = self.table.values(row);
            let before = match &log {
                Some(log) => log.before(&shape, &values).unwrap(),
                None => Before::Present { values: None, is_open: true },
            };
            members.add_stored(&values, before);
        }
        members.expected = 0;
        members
    }

    fn load_with(&mut self, members: &mut Members, first: usize, inputs: &[Input]) {
        self.fact_keys.truncate(first - 1);
        for (number, input) in (first..).zip(inputs) {
            self.apply_day(members, day(number), &input.lines);
            self.look_up(members, day(number), &input.facts);
            members.leave_day();
        }
        for overwrite in &members.overwrites {
            for (position, value) in members.former_values(overwrite) {
                let column = self.shape().columns().nth(position).unwrap().name.clone();
                let value = if value.is_null() { None } else { Some(value.to_string()) };
                self.former_values.push(FormerValue {
                    day: overwrite.day,
                    key: overwrite.key,
                    column,
                    value,
                });
            }
        }
        self.next_key = members.next_key;
        self.stages.push(self.table.apply(members));
    }

    fn apply_day(&mut self, members: &mut Members, day: NaiveDate, lines: &[(i64, Line)]) {
        let first_key = members.next_key;
        for &(id, line) in lines {
            match line {
                Line::Values { city, agent } => {
                    let packed = Value::packed([Some(id), city, agent].map(Value::from));
                    members.apply(day, &natural_key(id), &packed);
                }
                Line::DeleteMark => {
                    members.delete(day, &natural_key(id));
                }
                Line::Rejected => members.shield(&natural_key(id)),
            }
        }
        let spreading = members.spreading();
        let held = members.closed_keys();
        for row in self.table.rows.values().filter(|row| row.valid_to != OPEN && !held.contains(&row.key)) {
            if spreading.contains(&natural_key(row.id().unwrap())) {
                members.add_stored(&self.table.values(row), Before::Present { values: None, is_open: false });
            }
        }
        members.spread();
        members.require_sound_keys().unwrap();
        members.end_day(day, self.design.scd == 2 && !self.design.takes_changes);
        self.loads.push(Load { day, keys: first_key..members.next_key });
    }

    fn look_up(&mut self, members: &mut Members, day: NaiveDate, ids: &[i64]) {
        let named: Vec<_> = ids.iter().map(|&id| natural_key(id)).collect();
        let missing: BTreeSet<_> =
            named.iter().filter(|key| members.current().get(key).is_none()).cloned().collect();
        if self.design.infers && !missing.is_empty() {
            members.infer(day, &missing);
            members.require_sound_keys().unwrap();
        }
        self.fact_keys
            .push(named.iter().map(|key| Some(members.current().get(key)?.surrogate_key)).collect());
    }

    fn undo_log(&self, since: NaiveDate) -> UndoLog {
        let loads = self.loads.iter().filter(|load| load.day >= since);
        let mut log = UndoLog::new(since, loads.map(|load| load.keys.clone()).collect());
        for former in self.former_values.iter().filter(|former| former.day >= since) {
            log.add_overwrite(former.key, former.column.clone(), former.value.clone());
        }
        log
    }

    /// Takes the table back to before the day numbered `first`. The journal is left as it is.
    pub fn undo_since(&mut self, first: usize, is_rewind: bool) {
        let log = self.undo_log(day(first));
        let mut keys: BTreeSet<_> = log.overwritten_keys().collect();
        keys.extend(self.table.rows.values().filter(|row| row.valid_to >= day(first)).map(|row| row.key));
        self.undo(&Inverse::Logged(&log), &keys, FIRST_DAY, is_rewind);
    }

    /// Takes the table back to before the last batch that has not been undone. The journal is left as it is.
    pub fn undo_batch(&mut self) {
        let mut kept = KeptDelta::default();
        for (change, row) in self.stages.pop().unwrap() {
            kept.add(&self.shape(), change.map_or(Change::BEFORE, Change::code), &self.table.values(&row));
        }
        let keys = kept.keys().collect();
        let earliest_end = kept.earliest_end();
        self.undo(&Inverse::Staged(&kept), &keys, earliest_end, false);
    }

    fn undo(&mut self, inverse: &Inverse, keys: &BTreeSet<i64>, earliest_end: NaiveDate, is_rewind: bool) {
        let shape = self.shape();
        let mut members = Members::new(&shape, 0);
        members.is_rewind = is_rewind;
        let mut found = BTreeSet::new();
        for row in
            self.table.rows.values().filter(|row| keys.contains(&row.key) && row.valid_to >= earliest_end)
        {
            found.insert(row.key);
            members.add_undone(&shape, inverse, &self.table.values(row)).unwrap();
        }
        members.add_removed(inverse, |key| found.contains(&key));
        self.table.apply(&members);
    }
}
