//! Finds how a table differs from the warehouse file, and what `migrate` may do about it.

use super::permits::{Permits, Rename};
use super::rename_rules::former_columns;
use crate::db::conversion::{Conversion, conversion, holds_values_of, scale, stored_kind};
use crate::db::fit::fits;
use crate::db::{ColumnChange, Fill, FoundColumn, Interval, Partition, Role, Table, TableState, same_name};
use crate::model::{Column, Fact, Period, Versions, Warehouse};

/// The remedy for an aggregate that cannot be altered into the declared one.
const ANEW: &str = "drop the table, and `migrate` makes and fills it anew";

#[derive(Debug, Default)]
pub struct ColumnDrift {
    /// Each change comes with its reason.
    pub changes: Vec<(ColumnChange, String)>,
    /// The columns whose new type might not hold every row.
    pub narrowed: Vec<Column>,
    /// Each refusal, like each warning, reads on from the table's name.
    pub refusals: Vec<String>,
    pub warnings: Vec<String>,
}

/// The changes come before the `renames`, and so have the old names.
pub fn columns(
    warehouse: &Warehouse,
    table: &Table,
    state: &TableState,
    permits: &Permits,
    renames: &[Rename],
) -> ColumnDrift {
    let identity = identity(warehouse, table);
    let mut drift = ColumnDrift::default();
    for column in &table.columns {
        let is_identity = identity.contains(&column.name);
        let rename = renames.iter().find(|rename| rename.new == column.name);
        match state.column(rename.map_or(&column.name, |rename| &rename.old)) {
            Some(found) if rename.is_some() && is_date_of(table, column) => drift.refusals.push(format!(
                "is dated by `{}`, which `migrate` does not rename; keep that name, and put the input's in its `from`",
                found.name
            )),
            Some(found) => drift.compare(table, column, found, is_identity, permits),
            None if is_identity => drift.refuse_new_identity(table, column, rename_flags(table, state, column, renames)),
            None => {
                let unfit = former_columns(warehouse, table, state, column).find(|found| !holds_values_of(column, found));
                drift.add(column, unfit, rename_flags(table, state, column, renames));
            }
        }
    }
    for asked in permits.renames_in(&table.name) {
        drift.check_asked_rename(state, asked, renames);
    }
    for found in &state.columns {
        let is_declared = table.column_names().any(|name| same_name(name, &found.name));
        if !is_declared && renames.iter().all(|rename| rename.old != found.name) {
            drift.leave_out(table, state, found, permits.drops(&table.name, &found.name));
        }
    }
    drift
}

fn is_date_of(table: &Table, column: &Column) -> bool {
    table.layout.as_ref().is_some_and(|layout| layout.column.name == column.name)
}

/// The flags that would make the missing `column` out of an undeclared one of a fitting type, if there is one.
fn rename_flags(table: &Table, state: &TableState, column: &Column, renames: &[Rename]) -> Option<String> {
    if table.role.is_aggregate() {
        return None;
    }
    let flags: Vec<_> = state
        .undeclared(table)
        .filter(|found| {
            renames.iter().all(|rename| rename.old != found.name) && holds_values_of(column, found)
        })
        .map(|found| format!("--rename-column {}.{}={}", table.name, found.name, column.name))
        .collect();
    if flags.is_empty() { None } else { Some(flags.join(" or ")) }
}

/// The columns that say which row is which, and when. No row could do with NULL there.
fn identity(warehouse: &Warehouse, table: &Table) -> Vec<String> {
    let mut names = table.primary_key.clone();
    names.extend(table.layout.iter().map(|layout| layout.column.name.clone()));
    for dimension in warehouse.dimensions.iter().filter(|dimension| dimension.name == table.name) {
        let columns = dimension.key_columns().chain(table.versions.iter().flat_map(Versions::columns));
        names.extend(columns.map(|column| column.name.clone()));
    }
    for aggregate in
        warehouse.facts.iter().flat_map(Fact::summaries).filter(|aggregate| aggregate.name == table.name)
    {
        names.extend(aggregate.group_by.iter().map(|column| column.name.clone()));
    }
    names
}

impl ColumnDrift {
    /// Adds a column, and warns if that looks like a rename. `unfit` is a column with one of its old names, whose values
    /// it could not hold.
    fn add(&mut self, column: &Column, unfit: Option<&FoundColumn>, rename_flags: Option<String>) {
        let Column { name, kind, .. } = column;
        self.changes.push((ColumnChange::Add(name.clone(), *kind), format!("`{name}` is a new {kind}")));
        if let Some(found) = unfit {
            self.warnings.push(format!(
                "gets `{name}` as a new, empty column, which looks like a rename of `{}`; that is a {}, which \
                 `migrate` does not turn into {kind}, so move its values yourself or load its days again",
                found.name, found.stored
            ));
        }
        if let Some(flags) = rename_flags {
            self.warnings.push(format!(
                "gets `{name}` as a new, empty column, which looks like a rename; if it is one, add {flags}"
            ));
        }
    }

    /// Refuses a new column in which the rows that are there would need a value.
    fn refuse_new_identity(&mut self, table: &Table, column: &Column, rename_flags: Option<String>) {
        let name = &column.name;
        if table.role.is_aggregate() {
            self.refusals.push(format!("is not grouped by `{name}`; {ANEW}"));
            return;
        }
        let or_rename =
            rename_flags.map(|flags| format!(", or if it was renamed, add {flags}")).unwrap_or_default();
        self.refusals.push(format!(
            "has no column `{name}`, which its rows need a value in; add and fill that yourself{or_rename}"
        ));
    }

    /// Refuses a `--rename-column` that is neither done already nor among the `renames` that will be done.
    fn check_asked_rename(&mut self, state: &TableState, asked: &Rename, renames: &[Rename]) {
        let Rename { old, new } = asked;
        let has_old = state.column(old).is_some();
        let has_new = state.column(new).is_some();
        let is_planned =
            renames.iter().any(|rename| same_name(&rename.old, old) && same_name(&rename.new, new));
        if is_planned || has_new && !has_old {
            return;
        }
        self.refusals.push(if has_old && has_new {
            format!("has both `{old}` and `{new}`; move the values yourself, or drop `{new}` if it is empty")
        } else {
            format!("has no column `{old}` that could become `{new}`")
        });
    }

    /// Compares a declared column with the one that the table has for it.
    fn compare(
        &mut self,
        table: &Table,
        column: &Column,
        found: &FoundColumn,
        is_identity: bool,
        permits: &Permits,
    ) {
        let Column { name, kind, nullable } = column;
        let stored = &found.stored;
        let allows_null = *nullable && found.needs_value() && !is_identity && table.role == Role::Fact;
        let new_kind = if fits(table, column, found) { None } else { Some(*kind) };
        let mut reasons = Vec::new();
        if new_kind.is_some() {
            // The type of the date, and that of a column which the server computes, are never changed.
            let from =
                if is_date_of(table, column) || found.is_generated() { None } else { stored_kind(found) };
            // A sum has all the digits there are, so it gains a decimal only by giving up one before the point.
            let is_finer_measure = table.role.is_aggregate()
                && !is_identity
                && from.is_some_and(|from| scale(*from) < scale(*kind));
            match from.map_or(Conversion::Impossible, |from| conversion(*from, *kind)) {
                Conversion::Wider => {}
                Conversion::Narrower if permits.narrow || is_finer_measure => {
                    self.narrowed.push(Column { name: found.name.clone(), ..column.clone() })
                }
                Conversion::Narrower => {
                    return self.refusals.push(format!(
                        "has `{name}` as {stored}, which holds more than {kind}; if that is meant, add --narrow"
                    ));
                }
                Conversion::Impossible => {
                    return self.refusals.push(format!(
                        "has `{name}` as {stored}, which `migrate` does not turn into {kind}; alter it yourself"
                    ));
                }
            }
            reasons.push(format!("goes from {stored} to {kind}"));
        }
        if allows_null {
            reasons.push("allows NULL".to_owned());
        }
        if !reasons.is_empty() {
            let change = ColumnChange::Modify { name: found.name.clone(), kind: new_kind, allows_null };
            self.changes.push((change, format!("`{name}` {}", reasons.join(" and "))));
        }
    }

    /// Deals with a column that the warehouse file lacks. It stays unless it `is_dropped`, but loads must do without it.
    fn leave_out(&mut self, table: &Table, state: &TableState, found: &FoundColumn, is_dropped: bool) {
        let name = &found.name;
        let is_in_key = state.primary_key.iter().any(|part| same_name(part, name));
        // If an indexed column were dropped, one server would shorten the index, and another would drop it.
        let index = state.indexes.iter().find(|index| index.columns().any(|part| same_name(part, name)));
        let is_left_over = table.role.is_aggregate() && found.fill == Fill::Nothing;
        if is_in_key && is_left_over {
            self.refusals.push(format!("is grouped by `{name}`, unlike the warehouse file's; {ANEW}"));
        } else if is_in_key && (is_dropped || found.needs_value()) {
            self.refusals.push(format!("has `{name}` in its primary key, but the warehouse file lacks it"));
        } else if is_dropped && let Some(index) = index {
            self.refusals.push(format!("has `{name}` in the index {}; drop that first", index.name));
        } else if is_dropped {
            self.changes
                .push((ColumnChange::Drop(name.clone()), format!("`{name}` is dropped, with its values")));
        } else if is_left_over {
            let table = &table.name;
            self.refusals.push(format!(
                "has `{name}`, which is not declared; if it may go, add --drop-column {table}.{name}"
            ));
        } else if found.needs_value() {
            let change = ColumnChange::Modify { name: name.clone(), kind: None, allows_null: true };
            self.changes.push((change, format!("`{name}` is not declared, so it allows NULL")));
        }
    }
}

/// Why the table must be copied to get the partitions that the warehouse file declares. Uneven ranges and lists load
/// as they are, and so are no reason.
pub fn layout(table: &Table, state: &TableState) -> Option<String> {
    let layout = table.layout.as_ref()?;
    let Some(partitioning) = &state.partitioning else { return Some("it has no partitions".into()) };
    if !state.date_key().is_some_and(|key| same_name(&key.column, &layout.column.name)) {
        return Some(format!("it is partitioned by {}", partitioning.shown));
    }
    if table.has_wide_partitions {
        // `maintain` regroups flatload's own partitions where they stand.
        let count = state.partitions.len();
        let are_too_many = count > Partition::MOST_WIDE && state.wide_partitions(table).is_none();
        return are_too_many
            .then(|| format!("it has {count} partitions, and a join on its key probes them all"));
    }
    let dated = state.partitions.iter().filter(|partition| !partition.is_catch_all());
    let ends: Vec<_> = dated.filter_map(|partition| partition.end).collect();
    let is_flatloads = state.has_own_layout();
    // The first partition of a fact or an aggregate is the empty one below all days.
    let floors = if table.versions.is_none() { 1 } else { 0 };
    let mut above_floor = ends.iter().skip(floors);
    if is_flatloads && let Some(end) = above_floor.find(|end| layout.period.around(**end).start != **end) {
        return Some(format!("its partition that ends before {end} cuts a {} in two", layout.period.name()));
    }
    // Partitions that flatload has made may look wider than they are, as each takes the days that were skipped before it.
    let has_width = |period: &Period| match state.interval {
        Some(interval) => interval == Interval::of(*period),
        None => {
            !is_flatloads
                && ends.len() > 1
                && ends.windows(2).all(|pair| {
                    let span = period.around(pair[0]);
                    [span.start, span.end] == pair
                })
        }
    };
    let found = Period::NAMES.into_iter().map(|(_, period)| period).find(has_width)?;
    if found == layout.period { None } else { Some(format!("it has a partition for each {}", found.name())) }
}
