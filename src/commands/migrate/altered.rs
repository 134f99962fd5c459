//! The state that a table will have after an action of the plan, worked out from the state that it has before.

use crate::db::{ColumnChange, FoundColumn, IndexPart, Statistics, TableState, same_name};
use crate::model::ColumnType;

/// New names must be spelled as the catalogue will have them.
pub fn with_column_changes(mut state: TableState, changes: &[ColumnChange]) -> TableState {
    for change in changes {
        match change {
            ColumnChange::Add(name, kind) => {
                let mut column = FoundColumn { name: name.clone(), nullable: true, ..FoundColumn::default() };
                set_type(&mut column, *kind);
                state.columns.push(column);
            }
            ColumnChange::Modify { name, kind, allows_null } => {
                for column in state.columns.iter_mut().filter(|column| same_name(&column.name, name)) {
                    column.nullable |= allows_null;
                    if let Some(kind) = kind {
                        set_type(column, *kind);
                    }
                }
            }
            ColumnChange::Drop(name) => state.columns.retain(|column| !same_name(&column.name, name)),
            ColumnChange::Rename { old, new } => {
                let columns = state.columns.iter_mut().map(|column| &mut column.name);
                let indexed =
                    state.indexes.iter_mut().flat_map(|index| &mut index.parts).map(|part| &mut part.column);
                let constrained = state.constraints.iter_mut().flat_map(|constraint| &mut constraint.columns);
                for name in columns.chain(indexed).chain(constrained).chain(&mut state.primary_key) {
                    if same_name(name, old) {
                        name.clone_from(new);
                    }
                }
            }
        }
    }
    state
}

fn set_type(column: &mut FoundColumn, kind: ColumnType) {
    column.stored = kind.to_string();
    column.kinds = vec![kind];
    column.own_kinds = vec![kind];
    column.is_any_number = false;
    column.room = Default::default();
    column.reading = None;
}

/// The state of the table's copy, which has the partitions of `layout`. Each unique key then holds the `date`.
pub fn repartitioned(mut state: TableState, date: &str, layout: TableState) -> TableState {
    if !state.primary_key.is_empty() && !state.primary_key.iter().any(|name| same_name(name, date)) {
        state.primary_key.push(date.to_owned());
    }
    for index in &mut state.indexes {
        index.global = false;
        if index.is_unique_without(date) {
            index.parts.push(IndexPart::on(date));
        }
    }
    TableState {
        partitioning: layout.partitioning,
        partitions: layout.partitions,
        lists: layout.lists,
        interval: layout.interval,
        statistics: Statistics::Free,
        exchange_obstacles: Vec::new(),
        lacks_key: false,
        ..state
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::db::design::missing_indexes;
    use crate::db::{Index, Layout, Role, Table};
    use crate::model::{Column, Period};

    fn table(columns: &[&str], indexed: &str) -> Table {
        let columns = columns.iter().map(|name| Column::new(name, ColumnType::Int)).collect();
        Table {
            primary_key: vec!["id".into()],
            indexes: vec![Index::on("ix1", [indexed])],
            ..Table::new("t", Role::Fact, columns)
        }
    }

    #[test]
    fn columns_are_added_last_and_allow_null() {
        let changes = [
            ColumnChange::Add("note".into(), ColumnType::Varchar(9)),
            ColumnChange::Modify { name: "QTY".into(), kind: Some(ColumnType::Bigint), allows_null: true },
            ColumnChange::Drop("spare".into()),
        ];
        let after = with_column_changes(TableState::new(&table(&["id", "spare", "qty"], "qty")), &changes);
        let shown = |column: &FoundColumn| format!("{} {} {}", column.name, column.stored, column.nullable);
        assert_eq!(
            Vec::from_iter(after.columns[1..].iter().map(shown)),
            ["qty bigint true", "note varchar(9) true"]
        );
    }

    #[test]
    fn keys_and_indexes_follow_a_rename_so_that_none_seems_missing() {
        let before = TableState::new(&table(&["id", "qty"], "qty"));
        let declared = table(&["number", "units"], "units");
        assert_eq!(missing_indexes(&declared, &before).len(), 1);
        let rename = |old: &str, new: &str| ColumnChange::Rename { old: old.into(), new: new.into() };
        let after = with_column_changes(before, &[rename("qty", "units"), rename("id", "number")]);
        assert_eq!(missing_indexes(&declared, &after), []);
        assert_eq!(after.primary_key, ["number"]);
        assert!(after.column("units").is_some() && after.column("qty").is_none());
    }

    #[test]
    fn a_copy_has_the_date_in_its_unique_keys_only() {
        let plain = table(&["id", "qty", "d"], "qty");
        let mut before = TableState::new(&plain);
        before.indexes.push(Index { unique: true, ..Index::on("by_id", ["id"]) });
        let layout = Layout { column: Column::new("d", ColumnType::Date), period: Period::Day };
        let after = repartitioned(before, "d", TableState::new(&Table { layout: Some(layout), ..plain }));
        let keys: Vec<_> = after.indexes.iter().map(|index| Vec::from_iter(index.columns())).collect();
        assert_eq!(keys, [vec!["qty"], vec!["id", "d"]]);
        assert_eq!(after.primary_key, ["id", "d"]);
        assert!(after.has_own_layout() && after.date_key().is_some());
    }
}
