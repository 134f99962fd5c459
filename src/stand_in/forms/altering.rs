//! What `migrate` asks of a server.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::partitions::partition_by;
use super::tables::create;
use super::{Form, ddl, form};
use crate::stand_in::cell::{Cell, Column, Kind, Row, pick};
use crate::stand_in::objects::{Constraint, Table};
use crate::stand_in::state::{Call, Mode};
use crate::stand_in::template::{bare, parts, split, unquoted};
use crate::stand_in::{Outcome, ora, require};

pub fn forms() -> Vec<Form> {
    // It has none of these objects.
    let none = |template| form(template, |_, [_, _]| Ok(Vec::<Row>::new()));
    vec![
        none("SELECT trigger_name FROM all_triggers WHERE table_owner = {text} AND table_name = {text}"),
        none("SELECT policy_name FROM all_policies WHERE object_owner = {text} AND object_name = {text}"),
        form(
            "SELECT name FROM all_dependencies WHERE referenced_owner = {text} AND referenced_name = {text} \
             AND type = 'MATERIALIZED VIEW'",
            |call, [_, table]| {
                let reads = |own: &Table| {
                    own.view
                        .as_ref()
                        .is_some_and(|view| view.query.contains(&format!(".\"{}\"", unquoted(table))))
                };
                Ok(texts(call.state.tables.iter().filter(|(_, own)| reads(own)).map(|(name, _)| name)))
            },
        ),
        form(
            "SELECT table_name FROM all_tables WHERE owner = {text} AND table_name = {text} AND read_only = 'YES'",
            |call, names| Ok(texts(call.table(&named(names))?.is_read_only.then(|| unquoted(names[1])))),
        ),
        form(
            "SELECT constraint_name FROM all_constraints WHERE owner = {text} AND table_name = {text} AND status = 'ENABLED' \
             AND (constraint_type = 'R' OR constraint_type = 'C' AND search_condition_vc NOT LIKE '\"%\" IS NOT NULL')",
            |call, names| {
                Ok(texts(
                    foreign_keys(call.table(&named(names))?).filter(|key| key.enabled).map(|key| &key.name),
                ))
            },
        ),
        form(
            "SELECT c.constraint_name FROM all_constraints c \
             JOIN all_constraints p ON p.owner = c.r_owner AND p.constraint_name = c.r_constraint_name \
             WHERE p.owner = {text} AND p.table_name = {text} AND c.status = 'ENABLED'",
            |call, names| {
                let keys = call.state.tables.values().flat_map(foreign_keys);
                Ok(texts(
                    keys.filter(|key| key.enabled && key.parent == Some(named(names))).map(|key| &key.name),
                ))
            },
        ),
        form(
            "SELECT k.column_name FROM all_constraints c \
             JOIN all_cons_columns k ON k.owner = c.owner AND k.constraint_name = c.constraint_name \
             WHERE c.owner = {text} AND c.table_name = {text} AND c.constraint_type = 'R' AND c.rely = 'RELY'",
            |call, names| {
                let table = call.table(&named(names))?;
                Ok(texts(
                    foreign_keys(table)
                        .filter(|key| !key.enabled)
                        .map(|key| &table.columns[key.columns[0]].name),
                ))
            },
        ),
        form(
            "SELECT DISTINCT privilege, grantee, grantable FROM all_tab_privs \
             WHERE table_schema = {text} AND table_name = {text} AND grantee <> USER",
            |call, names| {
                let grants = call.table(&named(names))?.grants.iter();
                Ok(Vec::from_iter(
                    grants.map(|(privilege, grantee)| [privilege, grantee, "NO"].map(Cell::text).to_vec()),
                ))
            },
        ),
        ddl("GRANT {SELECT} ON {table} TO {name}", |call, [privilege, table, grantee]| {
            let (grants, grant) =
                (&mut call.table(&bare(table))?.grants, (privilege.to_owned(), bare(grantee)));
            grants.retain(|other| *other != grant);
            grants.push(grant);
            Ok(())
        }),
        ddl(
            "CREATE TABLE {table}{storage} PARTITION BY {any} FOR EXCHANGE WITH TABLE {table}",
            |call, [name, storage, partitioning, like]| {
                let mut table = Table::new(call.table(&bare(like))?.columns.clone(), storage);
                partition_by(&mut table, partitioning)?;
                create(call, &bare(name), table)
            },
        ),
        ddl("ALTER TABLE {table} READ {ONLY|WRITE}", |call, [table, mode]| {
            let (table, is_read_only) = (call.lock(&bare(table), Mode::Exclusive)?, mode == "ONLY");
            require(
                table.is_read_only != is_read_only,
                if is_read_only { 14_139 } else { 14_140 },
                "it is in that mode already",
            )?;
            table.is_read_only = is_read_only;
            Ok(())
        }),
        ddl("ALTER TABLE {table} RENAME TO {name}", rename_table),
        ddl("ALTER INDEX {table} RENAME TO {name}", |call, [name, new]| {
            let (name, new) = (bare(name), sibling(name, new));
            let mut indexes: Vec<_> =
                call.state.tables.values_mut().flat_map(|table| &mut table.indexes).collect();
            require(
                indexes.iter().all(|index| index.name != new),
                955,
                "name is already used by an existing object",
            )?;
            let index = indexes.iter_mut().find(|index| index.name == name);
            index.map(|index| index.name = new).ok_or_else(|| ora(1418, "the index does not exist"))
        }),
        ddl("ALTER TABLE {table} ADD ({any})", |call, [table, column]| {
            let (table, column) = (call.lock(&bare(table), Mode::Exclusive)?, Column::declared(column)?);
            require(
                table.position(&column.name).is_err(),
                1430,
                "column being added already exists in table",
            )?;
            table.columns.push(column);
            let slots = table.partitions.iter_mut().flat_map(|partition| &mut partition.segment.slots);
            slots.for_each(|slot| slot.row.push(Cell::Null));
            Ok(())
        }),
        ddl("ALTER TABLE {table} RENAME COLUMN {name} TO {name}", |call, [table, old, new]| {
            let table = call.lock(&bare(table), Mode::Exclusive)?;
            let position = table.position(old)?;
            require(table.position(new).is_err(), 957, "duplicate column name")?;
            table.columns[position].name = bare(new);
            Ok(())
        }),
        ddl("ALTER TABLE {table} MODIFY ({name} {any})", modify_column),
        form(
            "SELECT TO_CHAR({name}, 'YYYY-MM-DD'), COUNT(*), {any} FROM {table} GROUP BY TO_CHAR({name}, 'YYYY-MM-DD')",
            census,
        ),
    ]
}

/// As OWNER.NAME, from two literals.
fn named([owner, name]: [&str; 2]) -> String {
    format!("{}.{}", unquoted(owner), unquoted(name))
}

/// A new name, in the schema of the object that gets it.
fn sibling(object: &str, name: &str) -> String {
    format!("{}.{}", bare(object).split_once('.').unwrap().0, bare(name))
}

fn texts(texts: impl IntoIterator<Item: AsRef<str>>) -> Vec<Row> {
    texts.into_iter().map(|text| vec![Cell::text(text.as_ref())]).collect()
}

fn foreign_keys(table: &Table) -> impl Iterator<Item = &Constraint> {
    table.constraints.iter().filter(|key| key.parent.is_some())
}

/// Foreign keys follow the table.
fn rename_table(call: &mut Call, [name, new]: [&str; 2]) -> Outcome<()> {
    let (name, new) = (bare(name), sibling(name, new));
    let table = call.lock(&name, Mode::Exclusive)?.clone();
    create(call, &new, table)?;
    call.state.tables.remove(&name);
    let keys = call.state.tables.values_mut().flat_map(|table| &mut table.constraints);
    keys.filter(|key| key.parent.as_ref() == Some(&name)).for_each(|key| key.parent = Some(new.clone()));
    Ok(())
}

fn modify_column(call: &mut Call, [table, name, kind]: [&str; 3]) -> Outcome<()> {
    let table = call.lock(&bare(table), Mode::Exclusive)?;
    let (position, kind) = (table.position(name)?, Column::declared(&format!("{name} {kind}"))?.kind);
    require(table.key != Some(position), 14_060, "the type of a partitioning column may not be changed")?;
    let column = Column { kind, ..table.columns[position].clone() };
    let values: Vec<_> =
        table.slots().map(|slot| slot.row[position].clone()).filter(|cell| *cell != Cell::Null).collect();
    if let (Kind::Number(Some((digits, scale))), Kind::Number(Some((new_digits, new_scale)))) =
        (table.columns[position].kind, kind)
    {
        let is_wider = scale <= new_scale && digits - scale <= new_digits - new_scale;
        require(
            is_wider || values.is_empty(),
            1440,
            "column to be modified must be empty to decrease precision or scale",
        )?;
    }
    values.into_iter().try_for_each(|cell| column.stored(cell).map(drop))?;
    table.columns[position] = column;
    Ok(())
}

/// The hash is another than the server's, but of the same columns.
fn census(call: &mut Call, [date, checksum, table, grouped]: [&str; 4]) -> Outcome<Vec<Row>> {
    require(date == grouped, 979, "not a GROUP BY expression")?;
    let (rows, table) = (call.rows(&bare(table))?, call.table(&bare(table))?);
    let mut hashed = Vec::new();
    if checksum != "0" {
        let [cells] = parts("SUM(ORA_HASH({any}))", checksum)?;
        for cell in split(cells, "|| ',' ||") {
            hashed.push(parts("ORA_HASH({name})", cell).and_then(|[name]| table.position(name))?);
        }
    }
    let (date, mut days) = (table.position(date)?, BTreeMap::<_, (u64, u64)>::new());
    for (_, row) in rows {
        let ((count, sum), mut hasher) = (days.entry(row[date].day()).or_default(), DefaultHasher::new());
        pick(&row, &hashed).iter().for_each(|cell| cell.to_string().hash(&mut hasher));
        (*count, *sum) = (*count + 1, *sum + (hasher.finish() >> 32));
    }
    let rows = days.into_iter().map(|(day, (count, sum))| {
        vec![
            day.map_or(Cell::Null, |day| Cell::Text(day.to_string())),
            Cell::number(count),
            Cell::number(sum),
        ]
    });
    Ok(rows.collect())
}
