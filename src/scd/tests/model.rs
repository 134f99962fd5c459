//! What a dimension should hold, worked out from a plain list of versions. It shares no logic with `Members`.

use chrono::NaiveDate;

use super::store::Store;
use super::table::Row;
use super::{Design, Input, Line, day};
use crate::model::{OPEN, Treatment, Value, unpack};

/// A row without its surrogate key. A column that the design lacks is `None` or false.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    id: i64,
    /// The day that added the row, if the design records that.
    first_day: Option<NaiveDate>,
    closed_on: Option<NaiveDate>,
    city: Option<i64>,
    agent: Option<i64>,
    previous_agent: Option<i64>,
    is_placeholder: bool,
    arrived_on: Option<NaiveDate>,
    is_deleted: bool,
}

/// All that a reader can see, surrogate keys aside.
#[derive(Debug, PartialEq)]
pub struct Contents {
    versions: Vec<Version>,
    /// For each day, the versions that its facts point at.
    facts: Vec<Vec<Option<Version>>>,
}

impl Contents {
    pub fn of(store: &Store) -> Self {
        let rows = &store.table.rows;
        let mut versions: Vec<_> = rows.values().map(|row| read(store, row)).collect();
        versions.sort();
        let version_of = |key: &Option<i64>| key.map(|key| read(store, &rows[&key]));
        Self {
            versions,
            facts: store.fact_keys.iter().map(|keys| keys.iter().map(version_of).collect()).collect(),
        }
    }

    /// Works out what loading the `inputs` from day 1 on should give.
    pub fn expected(design: Design, inputs: &[Input]) -> Self {
        let mut model = Model { design, versions: Vec::new() };
        let positions: Vec<_> =
            (1..).zip(inputs).map(|(number, input)| model.load(day(number), input)).collect();
        let mut versions = model.versions;
        let version_at = |position: &Option<usize>| position.map(|position| versions[position]);
        let facts = positions.iter().map(|day| day.iter().map(version_at).collect()).collect();
        versions.sort();
        Self { versions, facts }
    }
}

fn read(store: &Store, row: &Row) -> Version {
    let shape = store.shape();
    let values = store.table.values(row);
    let named = |name: &str| {
        shape.columns().zip(unpack(&row.packed)).find(|(column, _)| column.name == name)?.1.as_int()
    };
    let is_marked = |mark| shape.value_for(mark, &values) == Some(Value::Int(1));
    Version {
        id: row.id().unwrap(),
        first_day: shape.first_day(&values),
        closed_on: (row.valid_to != OPEN).then_some(row.valid_to),
        city: named("city"),
        agent: named("agent"),
        previous_agent: named("previous_agent"),
        is_placeholder: is_marked(Treatment::Inferred),
        arrived_on: shape.value_for(Treatment::Arrived, &values).and_then(Value::as_day),
        is_deleted: is_marked(Treatment::Deleted),
    }
}

struct Model {
    design: Design,
    versions: Vec<Version>,
}

impl Model {
    /// Loads a day, and returns the position of each fact's version.
    fn load(&mut self, day: NaiveDate, input: &Input) -> Vec<Option<usize>> {
        for &(id, line) in &input.lines {
            if let Line::Values { city, agent } = line {
                self.upsert(day, id, city, agent);
            }
        }
        if self.design.scd == 2 && !self.design.takes_changes {
            for version in &mut self.versions {
                if !version.is_placeholder && input.lines.iter().all(|(id, _)| *id != version.id) {
                    version.closed_on.get_or_insert(day);
                }
            }
        }
        let mut facts = Vec::new();
        for &id in &input.facts {
            if self.design.infers && self.current(id).is_none() {
                self.add_placeholder(day, id);
            }
            facts.push(self.current(id));
        }
        for &(id, line) in &input.lines {
            if let (Line::DeleteMark, Some(position)) = (line, self.current(id)) {
                let version = &mut self.versions[position];
                // A mark does not concern a placeholder that the facts of its own day have added.
                if version.first_day == Some(day) {
                    continue;
                }
                if self.design.scd == 2 {
                    version.closed_on = Some(day);
                } else {
                    version.is_deleted = true;
                }
            }
        }
        facts
    }

    fn current(&self, id: i64) -> Option<usize> {
        self.versions.iter().position(|version| version.id == id && version.closed_on.is_none())
    }

    fn add_placeholder(&mut self, day: NaiveDate, id: i64) {
        let is_dated = self.design.scd == 2 || self.design.infers || self.design.computes_keys;
        self.versions.push(Version {
            id,
            first_day: is_dated.then_some(day),
            is_placeholder: true,
            ..Version::default()
        });
    }

    fn upsert(&mut self, day: NaiveDate, id: i64, city: Option<i64>, agent: Option<i64>) {
        let Design { scd, agent_scd, infers, .. } = self.design;
        let previous_agent =
            match self.versions.iter().rfind(|version| version.id == id && !version.is_placeholder) {
                Some(last) if agent_scd == 3 && last.agent != agent => last.agent,
                Some(last) => last.previous_agent,
                None => None,
            };
        if let Some(position) = self.current(id) {
            let current = &mut self.versions[position];
            let is_new_version = scd == 2 && current.city != city || agent_scd == 2 && current.agent != agent;
            if is_new_version && !current.is_placeholder {
                current.closed_on = Some(day);
            }
        }
        if self.current(id).is_none() {
            self.add_placeholder(day, id);
        }
        let position = self.current(id).unwrap();
        let current = &mut self.versions[position];
        if infers && current.is_placeholder {
            current.arrived_on = Some(day);
        }
        *current = Version { city, agent, is_placeholder: false, is_deleted: false, ..*current };
        if agent_scd != 2 {
            for version in self.versions.iter_mut().filter(|version| version.id == id) {
                version.agent = agent;
                version.previous_agent = previous_agent;
            }
        }
    }
}
