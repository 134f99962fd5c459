//! How a table differs from the warehouse file, and what `migrate` may do about it.

use super::permits::{Permits, Rename};
use super::rename_rules::namesakes;
use crate::db::conversion::{Conversion, conversion, holds_values_of, scale, stored_kind};
use crate::db::fit::fits;
use crate::db::{ColumnChange, Fill, FoundColumn, Interval, Role, Table, TableState, same_name};
use crate::model::{Column, Fact, Period, Versions, Warehouse};

const ANEW: &str = "drop the table, and `migrate` makes and fills it anew";

#[derive(Debug, Default)]
pub struct ColumnDrift {
    /// Each with its reason.
    pub changes: Vec<(ColumnChange, String)>,
    /// The columns whose new type might not hold every row.
    pub narrowed: Vec<Column>,
    /// Each reads on from the table's name.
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
    let (mut drift, identity) = (ColumnDrift::default(), identity(warehouse, table));
    for column @ Column { name, kind, .. } in &table.columns {
        let is_identity = identity.contains(name);
        let renamed = renames.iter().find(|rename| rename.new == *name);
        let look_alikes = || {
            let free =
                state.undeclared(table).filter(|found| renames.iter().all(|rename| rename.old != found.name));
            let flags = free.filter(|found| holds_values_of(column, found) && !table.role.is_aggregate());
            Vec::from_iter(flags.map(|found| format!("--rename-column {}.{}={name}", table.name, found.name)))
                .join(" or ")
        };
        match state.column(renamed.map_or(name, |rename| &rename.old)) {
            Some(found)
                if renamed.is_some()
                    && table.layout.as_ref().is_some_and(|layout| layout.column.name == *name) =>
            {
                drift.refusals.push(format!(
                    "is dated by `{}`, which `migrate` does not rename; keep that name, and put the input's in its `from`",
                    found.name
                ));
            }
            Some(found) => drift.compare(table, column, found, is_identity, permits),
            None if is_identity && table.role.is_aggregate() => {
                drift.refusals.push(format!("is not grouped by `{name}`; {ANEW}"))
            }
            None if is_identity => {
                let flags = Some(look_alikes()).filter(|flags| !flags.is_empty());
                let or_rename =
                    flags.map(|flags| format!(", or if it was renamed, add {flags}")).unwrap_or_default();
                drift.refusals.push(format!(
                    "has no column `{name}`, which its rows need a value in; add and fill that yourself{or_rename}"
                ));
            }
            None => {
                drift
                    .changes
                    .push((ColumnChange::Add(name.clone(), *kind), format!("`{name}` is a new {kind}")));
                let flags = Some(look_alikes()).filter(|flags| !flags.is_empty());
                let unfit =
                    namesakes(warehouse, table, state, column).find(|found| !holds_values_of(column, found));
                drift.warnings.extend(unfit.map(|found| {
                    format!(
                        "gets `{name}` as a new, empty column, which looks like a rename of `{}`; that is a {}, which \
                         `migrate` does not turn into {kind}, so move its values yourself or load its days again",
                        found.name, found.stored
                    )
                }));
                drift.warnings.extend(flags.map(|flags| {
                    format!("gets `{name}` as a new, empty column, which looks like a rename; if it is one, add {flags}")
                }));
            }
        }
    }
    for (_, Rename { old, new }) in permits.rename_columns.iter().filter(|(own, _)| *own == table.name) {
        let is_done = state.column(old).is_none() && state.column(new).is_some();
        if !is_done
            && !renames.iter().any(|rename| same_name(&rename.old, old) && same_name(&rename.new, new))
        {
            drift.refusals.push(match state.column(old).zip(state.column(new)) {
                Some(_) => format!(
                    "has both `{old}` and `{new}`; move the values yourself, or drop `{new}` if it is empty"
                ),
                None => format!("has no column `{old}` that could become `{new}`"),
            });
        }
    }
    let is_declared = |found: &&FoundColumn| {
        table.column_names().any(|name| same_name(name, &found.name))
            || renames.iter().any(|own| own.old == found.name)
    };
    for found in state.columns.iter().filter(|found| !is_declared(found)) {
        let is_named =
            |(own, column): &(String, String)| *own == table.name && same_name(column, &found.name);
        drift.leave_out(table, state, found, permits.drop_columns.iter().any(is_named));
    }
    drift
}

/// The columns that say which row is which, and when. No row could do with NULL there.
fn identity(warehouse: &Warehouse, table: &Table) -> Vec<String> {
    let mut names = table.primary_key.clone();
    names.extend(table.layout.iter().map(|layout| layout.column.name.clone()));
    for dimension in warehouse.dimensions.iter().filter(|dimension| dimension.name == table.name) {
        let columns = dimension.key_columns().chain(table.versions.iter().flat_map(Versions::columns));
        names.extend(columns.map(|column| column.name.clone()));
    }
    for aggregate in warehouse.facts.iter().flat_map(Fact::summaries).filter(|own| own.name == table.name) {
        names.extend(aggregate.group_by.iter().map(|column| column.name.clone()));
    }
    names
}

impl ColumnDrift {
    fn compare(
        &mut self,
        table: &Table,
        column: &Column,
        found: &FoundColumn,
        is_identity: bool,
        permits: &Permits,
    ) {
        let (Column { name, kind, nullable }, stored) = (column, &found.stored);
        let allows_null = *nullable && found.needs_value() && !is_identity && table.role == Role::Fact;
        let new_kind = Some(*kind).filter(|_| !fits(table, column, found));
        let mut reasons = Vec::from_iter(allows_null.then(|| "allows NULL".to_owned()));
        if new_kind.is_some() {
            let is_date = table.layout.as_ref().is_some_and(|layout| layout.column.name == *name);
            let from = stored_kind(found).filter(|_| !is_date && !found.is_generated());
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
            reasons.insert(0, format!("goes from {stored} to {kind}"));
        }
        if !reasons.is_empty() {
            let change = ColumnChange::Modify { name: found.name.clone(), kind: new_kind, allows_null };
            self.changes.push((change, format!("`{name}` {}", reasons.join(" and "))));
        }
    }

    /// For a column that the warehouse file lacks. It stays unless it `is_dropped`, but loads must do without it.
    fn leave_out(&mut self, table: &Table, state: &TableState, found: &FoundColumn, is_dropped: bool) {
        let name = &found.name;
        let is_in_key = state.primary_key.iter().any(|own| same_name(own, name));
        // One server would shorten the index, and another drop it.
        let index = state.indexes.iter().find(|index| index.columns().any(|own| same_name(own, name)));
        let is_left_over = table.role.is_aggregate() && found.fill == Fill::Nothing;
        if is_in_key && is_left_over {
            self.refusals.push(format!("is grouped by `{name}`, unlike the warehouse file's; {ANEW}"));
        } else if is_in_key && (is_dropped || found.needs_value()) {
            self.refusals.push(format!("has `{name}` in its primary key, but the warehouse file lacks it"));
        } else if let Some(index) = index.filter(|_| is_dropped) {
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
    let dated = state.partitions.iter().filter(|partition| !partition.is_catch_all());
    let ends: Vec<_> = dated.filter_map(|partition| partition.end).collect();
    let is_own = state.has_own_layout();
    let mut above_floor = ends.iter().skip(table.versions.is_none().into());
    if is_own && let Some(end) = above_floor.find(|end| layout.period.around(**end).start != **end) {
        return Some(format!("its partition that ends before {end} cuts a {} in two", layout.period.name()));
    }
    // flatload's own may look wider than they are, as each takes the days that were skipped before it.
    let has_width = |period: &Period| match state.interval {
        Some(interval) => interval == Interval::of(*period),
        None => {
            !is_own
                && ends.len() > 1
                && ends.windows(2).all(|pair| {
                    let span = period.around(pair[0]);
                    [span.start, span.end] == pair
                })
        }
    };
    let found = Period::NAMES.into_iter().map(|(_, period)| period).find(has_width)?;
    (found != layout.period).then(|| format!("it has a partition for each {}", found.name()))
}
