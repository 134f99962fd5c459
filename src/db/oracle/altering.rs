//! What `migrate` asks of a server.

use super::Oracle;
use super::columns::{loses_digits, own_type};
use super::constraints::{constraint_name, short_hash};
use super::sql::{quoted, stored};
use super::tables::{copy_defaults, has_interval};
use crate::db::{
    Altering, Blueprint, ColumnChange, Dialect, Fill, Filter, FoundColumn, Index, IndexPart, Interval,
    Layout, Partition, Query, Renaming, Role, Rule, Session, Sql, Table, TableLock, TableState,
};
use crate::error::Result;
use crate::model::ColumnType::{self, Bigint, LongText};
use crate::model::{Column, Value};

/// Index names are unique in a schema, so those of a copy start with this until the swap.
const NEW_INDEX: &str = "FLATLOAD_NEW_";
/// So many hashes, as text, stay within the 4,000 bytes of a VARCHAR2.
const HASHED_AT_ONCE: usize = 300;

const READ_ONLY: &str =
    "SELECT table_name FROM all_tables WHERE owner = {owner} AND table_name = {table} AND read_only = 'YES'";
const OBSTACLES: [(&str, &str); 5] = [
    (READ_ONLY, "is READ ONLY"),
    (
        "SELECT c.constraint_name FROM all_constraints c \
         JOIN all_constraints p ON p.owner = c.r_owner AND p.constraint_name = c.r_constraint_name \
         WHERE p.owner = {owner} AND p.table_name = {table} AND c.status = 'ENABLED'",
        "is the target of the enabled foreign key {}, which would follow the old table; disable that",
    ),
    (
        "SELECT trigger_name FROM all_triggers WHERE table_owner = {owner} AND table_name = {table}",
        "has the trigger {}, which would stay with the old table; drop it, and create it again afterwards",
    ),
    (
        "SELECT policy_name FROM all_policies WHERE object_owner = {owner} AND object_name = {table}",
        "has the policy {}, which would not guard its copy; use ALTER TABLE ... MODIFY PARTITION BY instead",
    ),
    (
        "SELECT name FROM all_dependencies WHERE referenced_owner = {owner} AND referenced_name = {table} \
         AND type = 'MATERIALIZED VIEW'",
        "is read by the materialized view {}; drop that, and create it again afterwards",
    ),
];

impl Oracle {
    /// Without a default, a new column adds no hidden one. SET UNUSED leaves one, but a compressed table has no other way.
    pub(super) fn column_statements(
        &self,
        session: &mut Session,
        table: &str,
        changes: &[ColumnChange],
    ) -> Result<Vec<Sql>> {
        let drops = changes.iter().any(|change| matches!(change, ColumnChange::Drop(_)));
        let drop = if drops && self.is_compressed(session, table)? { "SET UNUSED" } else { "DROP" };
        let clause = |change: &ColumnChange| match change {
            ColumnChange::Add(name, kind) => format!("ADD ({} {})", self.name(name), own_type(*kind)),
            ColumnChange::Modify { name, kind, allows_null } => {
                let kind = kind.map_or(Sql::new(), |kind| format!(" {}", own_type(kind)));
                format!("MODIFY ({}{kind}{})", quoted(name), if *allows_null { " NULL" } else { "" })
            }
            ColumnChange::Drop(name) => format!("{drop} COLUMN {}", quoted(name)),
            ColumnChange::Rename { old, new } => {
                format!("RENAME COLUMN {} TO {}", quoted(old), self.name(new))
            }
        };
        Ok(changes
            .iter()
            .map(|change| format!("ALTER TABLE {} {}", self.table(table), clause(change)))
            .collect())
    }

    /// The dated partitions come later. A bound must have the type that the column is stored in.
    fn copy_partitioning(&self, Blueprint { table, state, date, .. }: Blueprint) -> Sql {
        let stored =
            state.column(&date.name).and_then(|found| found.kinds.first()).filter(|kind| kind.is_temporal());
        let column = Column { kind: stored.copied().unwrap_or(date.kind), ..date.clone() };
        let layouts =
            table.layout.iter().map(|layout| Layout { column: column.clone(), period: layout.period });
        layouts.map(|layout| self.partitioning(table, &layout)).collect()
    }

    /// The copy with its keys, which are declared only. Its unique indexes enforce what the table's did.
    fn keyed_copy(&self, session: &mut Session, blueprint: Blueprint) -> Result<Table> {
        let Blueprint { table, state, copy, date, .. } = blueprint;
        let mut twin = Table {
            name: copy.to_owned(),
            primary_key: state.primary_key.clone(),
            role: Role::Fact,
            references: Vec::new(),
            ..table.clone()
        };
        for to in &table.references {
            let is_relied_on = state.constraints.iter().any(|key| {
                matches!(key.rule, Rule::ForeignKey(_)) && key.is_relied_on && key.is_on(&to.column)
            });
            if is_relied_on
                && session
                    .describe(&to.dimension)?
                    .is_some_and(|dimension| dimension.has_trusted_key(&to.key))
            {
                twin.references.push(to.clone());
            }
        }
        if blueprint.key_lacks_date() && table.role != Role::Dimension {
            twin.primary_key.push(date.name.clone());
        }
        Ok(twin)
    }

    /// The keys that came with the copy are named after it, and get the table's name. The old table gives those names up.
    /// `replaced` is the name that the old table has while this is asked.
    fn key_renames(
        &self,
        session: &mut Session,
        Renaming { table, copy, old }: &Renaming,
        keys: Vec<String>,
        replaced: &str,
    ) -> Result<Vec<Sql>> {
        let rename = |table: &str, from: &str, to: &str| {
            format!("ALTER TABLE {} RENAME CONSTRAINT {} TO {}", self.table(table), quoted(from), quoted(to))
        };
        let mut statements = Vec::new();
        for present in keys {
            let suffix = present.rsplit('_').next().unwrap_or_default();
            if present != constraint_name(copy, suffix) {
                continue;
            }
            let mut name = constraint_name(table, suffix);
            let spare = short_hash(&format!("{old} {name}"));
            let sql =
                "SELECT table_name FROM all_constraints WHERE owner = {owner} AND constraint_name = {name}";
            match session.texts(&self.lookup(sql, &[("name", &name)], &[LongText]))?.pop() {
                Some(holder) if holder == stored(replaced) => {
                    statements.push(rename(old, &name, &constraint_name(old, &spare)));
                }
                Some(_) => name = constraint_name(table, &spare),
                None => {}
            }
            statements.push(rename(table, &present, &name));
        }
        Ok(statements)
    }

    fn is_compressed(&self, session: &mut Session, table: &str) -> Result<bool> {
        let sql = "SELECT table_name FROM all_tables WHERE owner = {owner} AND table_name = {table} AND compression = 'ENABLED' \
                   UNION SELECT table_name FROM all_tab_partitions \
                   WHERE table_owner = {owner} AND table_name = {table} AND compression = 'ENABLED' \
                   UNION SELECT table_name FROM all_tab_subpartitions \
                   WHERE table_owner = {owner} AND table_name = {table} AND compression = 'ENABLED'";
        Ok(!session.texts(&self.about(table, sql, &[LongText]))?.is_empty())
    }

    /// No two may have the same columns, which a unique one could get with the date.
    fn indexes_to_copy(&self, blueprint: Blueprint) -> Vec<Index> {
        let Blueprint { state, date, .. } = blueprint;
        let mut indexes: Vec<Index> = Vec::new();
        for found in state
            .indexes
            .iter()
            .filter(|index| index.unique)
            .chain(state.indexes.iter().filter(|index| !index.unique))
        {
            let mut index = found.clone();
            if blueprint.index_lacks_date(found) {
                index.parts.push(IndexPart::on(&stored(&date.name)));
            }
            if indexes.iter().all(|other| other.parts != index.parts) {
                indexes.push(index);
            }
        }
        indexes
    }

    /// All are local.
    fn copy_indexes(&self, blueprint: Blueprint) -> Vec<Sql> {
        let Blueprint { state, copy, .. } = blueprint;
        let create = |index: &Index| {
            let name = self.in_schema(&format!("{NEW_INDEX}{}", index.name));
            format!("{} LOCAL{}", self.index_head(&name, copy, index), self.index_tablespace(state, index))
        };
        self.indexes_to_copy(blueprint).iter().map(create).collect()
    }

    /// Gives the `indexes` that came with the copy their names. The `old` table gives up those that it has `taken`.
    fn index_renames(&self, old: &str, taken: &[String], indexes: &[String]) -> Vec<Sql> {
        let rename =
            |from: &str, to: &str| format!("ALTER INDEX {} RENAME TO {}", self.in_schema(from), quoted(to));
        let mut statements = Vec::new();
        for index in indexes {
            let Some(name) = index.strip_prefix(NEW_INDEX) else { continue };
            if taken.iter().any(|other| other == name) {
                let hash = blake3::hash(name.as_bytes()).to_hex();
                statements.push(rename(name, &stored(&format!("{old}_{}", &hash[..8]))));
            }
            statements.push(rename(index, name));
        }
        statements
    }

    fn index_names(&self, session: &mut Session, table: &str) -> Result<Vec<String>> {
        Ok(session
            .describe(table)?
            .into_iter()
            .flat_map(|state| state.indexes)
            .map(|index| index.name)
            .collect())
    }
}

impl Altering for Oracle {
    fn change_obstacles(
        &self,
        session: &mut Session,
        table: &Table,
        state: &TableState,
        changes: &[ColumnChange],
    ) -> Result<Vec<String>> {
        let remedy = if table.role.is_aggregate() {
            "drop the table, and `migrate` makes and fills it anew"
        } else {
            "keep the type, or move the values to a new column yourself"
        };
        let mut obstacles = Vec::new();
        for change in changes {
            let ColumnChange::Modify { name, kind: Some(kind), .. } = change else { continue };
            let Some(found) = state.column(name) else { continue };
            let with_value = self.common().any_row(&table.name, &[Filter::IsNot(name, Value::Null)]);
            let why = if found.kinds.contains(&LongText) {
                "Oracle changes the type of no LOB"
            } else if loses_digits(found, *kind) && session.integer(&with_value)?.is_some() {
                "Oracle takes digits only from an empty column"
            } else {
                continue;
            };
            obstacles.push(format!(
                "has `{name}` as {}, which cannot become {}, since {why}; {remedy}",
                found.stored,
                own_type(*kind)
            ));
        }
        Ok(obstacles)
    }

    fn length_of(&self, column: &str) -> Sql {
        format!("LENGTH({})", self.name(column))
    }

    fn copy_obstacles(&self, session: &mut Session, table: &str, state: &TableState) -> Result<Vec<String>> {
        let is_large = |stored: &str| stored.contains("LOB") || stored.starts_with("LONG");
        let columns =
            state.columns.iter().filter(|column| column.fill == Fill::Counter || is_large(&column.stored));
        let mut obstacles = Vec::from_iter(columns.map(|column| {
            format!(
                "has the identity, LOB or LONG column `{}`, which is not copied; use ALTER TABLE ... MODIFY PARTITION BY instead",
                column.name
            )
        }));
        // A unique index of the copy enforces what an enabled key did.
        let lost =
            state.constraints_in_force().filter(|constraint| !(constraint.is_key() && constraint.is_enabled));
        obstacles.extend(lost.map(|constraint| {
            format!(
                "has the constraint {}, which its copy would lack; make it DISABLE NOVALIDATE",
                constraint.name
            )
        }));
        obstacles.extend(state.indexes.iter().filter(|index| index.lacks_twin).map(|index| {
            format!("has the join or domain index {}; drop it, and create it again afterwards", index.name)
        }));
        for (sql, obstacle) in OBSTACLES {
            let found = session.texts(&self.about(table, sql, &[LongText]))?;
            obstacles.extend(found.iter().map(|name| obstacle.replace("{}", name)));
        }
        Ok(obstacles)
    }

    fn create_copy(&self, session: &mut Session, blueprint: Blueprint) -> Result<Vec<Sql>> {
        let Blueprint { table, state, copy, .. } = blueprint;
        let storage = match table.role {
            Role::Dimension => self.dimension_storage(table, &state.housing.segment),
            _ => self.dense_storage(&state.housing.segment, ""),
        };
        let name = self.table(copy);
        let partitioning = self.copy_partitioning(blueprint);
        let mut statements = vec![format!(
            "CREATE TABLE {name}{storage}{partitioning} FOR EXCHANGE WITH TABLE {}",
            self.table(&table.name)
        )];
        statements.extend(copy_defaults(&name, state));
        let keys = self.declared_keys(&self.keyed_copy(session, blueprint)?);
        statements.extend(keys.iter().map(|key| format!("ALTER TABLE {name} ADD {key}")));
        statements.extend(self.copy_indexes(blueprint));
        statements.push(self.first_statistics(copy));
        Ok(statements)
    }

    fn census(&self, table: &str, date: &Column, summed: &[&FoundColumn]) -> Query {
        let hash = |parts: &[Sql]| format!("ORA_HASH({})", parts.join(" || ',' || "));
        let cells: Vec<_> = summed.iter().map(|column| hash(&[quoted(&column.name)])).collect();
        let groups: Vec<_> = cells.chunks(HASHED_AT_ONCE).map(hash).collect();
        let checksum = match groups.as_slice() {
            [] => "0".into(),
            [only] => format!("SUM({only})"),
            _ => format!("SUM({})", hash(&groups)),
        };
        let format = if date.kind == ColumnType::DayNumber { "TM9" } else { "YYYY-MM-DD" };
        let day = format!("TO_CHAR({}, '{format}')", self.name(&date.name));
        let sql = format!("SELECT {day}, COUNT(*), {checksum} FROM {} GROUP BY {day}", self.table(table));
        Query::new(sql, vec![LongText, Bigint, LongText])
    }

    /// A lock would end with the first DDL. READ ONLY waits for open transactions too, and holds up no query.
    fn fence(&self, names: &Renaming) -> TableLock {
        TableLock {
            take: vec![format!("ALTER TABLE {} READ ONLY", self.table(&names.table))],
            release: Vec::new(),
        }
    }

    /// Grants go with the table, not with its name.
    fn swap_names(
        &self,
        session: &mut Session,
        Renaming { table, copy, old }: &Renaming,
    ) -> Result<Vec<Sql>> {
        let sql = "SELECT DISTINCT privilege, grantee, grantable FROM all_tab_privs \
                   WHERE table_schema = {owner} AND table_name = {table} AND grantee <> USER";
        let grants = session.collect(&self.about(table, sql, &[LongText; 3]), |row| {
            let grantee =
                row[1].as_text().map(|name| if name == "PUBLIC" { name.to_owned() } else { quoted(name) })?;
            let option = if row[2].as_text()? == "YES" { " WITH GRANT OPTION" } else { "" };
            Some(format!("GRANT {} ON {} TO {grantee}{option}", row[0].as_text()?, self.table(copy)))
        })?;
        Ok([grants, vec![self.rename(table, old), self.rename(copy, table)]].concat())
    }

    fn after_swap(&self, session: &mut Session, names: &Renaming) -> Result<Vec<Sql>> {
        let Renaming { table, old, .. } = names;
        let is_fenced = !session.texts(&self.about(table, READ_ONLY, &[LongText]))?.is_empty();
        let mut statements = Vec::new();
        if is_fenced {
            statements.push(format!("ALTER TABLE {} READ WRITE", self.table(table)));
        }
        let taken = self.index_names(session, old)?;
        statements.extend(self.index_renames(old, &taken, &self.index_names(session, table)?));
        let keys = self.constraint_names(session, table)?;
        statements.extend(self.key_renames(session, names, keys, old)?);
        Ok(statements)
    }

    fn after_planned_swap(
        &self,
        session: &mut Session,
        blueprint: Blueprint,
        names: &Renaming,
    ) -> Result<Vec<Sql>> {
        let taken: Vec<_> = blueprint.state.indexes.iter().map(|index| index.name.clone()).collect();
        let mut indexes: Vec<_> = self
            .indexes_to_copy(blueprint)
            .iter()
            .map(|index| format!("{NEW_INDEX}{}", index.name))
            .collect();
        indexes.sort();
        let copy = self.keyed_copy(session, blueprint)?;
        let mut suffixes: Vec<_> = (1..=copy.references.len()).map(|number| format!("FK{number}")).collect();
        if !copy.primary_key.is_empty() {
            suffixes.push("PK".into());
        }
        let mut keys: Vec<_> = suffixes.iter().map(|suffix| constraint_name(&copy.name, suffix)).collect();
        keys.sort();
        let key_renames = self.key_renames(session, names, keys, &names.table)?;
        Ok([self.index_renames(&names.old, &taken, &indexes), key_renames].concat())
    }

    /// The dated partitions come later, from an interval or from a statement of their own.
    fn state_when_new(&self, table: &Table, _partitions: &[Partition]) -> TableState {
        let mut state = TableState::new(table);
        if has_interval(table) {
            state.interval = table.layout.as_ref().map(|layout| Interval::of(layout.period));
        }
        state
    }
}
