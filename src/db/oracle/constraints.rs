//! The constraints that a table has, those that flatload declares, and their copies on a stage, which are called
//! mirrors.

use super::Oracle;
use super::sql::{quoted, stored};
use super::tables::MAX_NAME_BYTES;
use crate::db::state::cells;
use crate::db::{Constraint, Dialect, Parent, Role, Rule, Session, Sql, Swap, Table, TableState};
use crate::error::Result;
use crate::model::ColumnType::LongText;

/// The loader proves keys on the stage. Were they enabled, each exchange would check them against all history.
const DECLARED_ONLY: &str = "RELY DISABLE NOVALIDATE";
/// What the name of a stage's constraint starts with.
const MIRROR: &str = "FLATLOAD_MIRROR_";

/// A row for each column of each constraint.
const CONSTRAINTS: &str = "SELECT c.constraint_name, c.constraint_type, c.status, c.validated, c.rely, c.deferrable, \
    c.deferred, c.delete_rule, k.column_name, p.owner, p.table_name, p.column_name, c.search_condition \
    FROM all_constraints c \
    LEFT JOIN all_cons_columns k ON k.owner = c.owner AND k.constraint_name = c.constraint_name \
    LEFT JOIN all_cons_columns p ON p.owner = c.r_owner AND p.constraint_name = c.r_constraint_name \
    AND p.position = k.position \
    WHERE c.owner = {owner} AND c.table_name = {table} AND c.constraint_type IN ('P', 'U', 'R', 'C') \
    ORDER BY c.constraint_name, k.position";
type Row = [String; 13];

/// A constraint's name is unique in its schema, so it starts with its table's. A hash stands for the end of a long one.
pub fn constraint_name(table: &str, suffix: &str) -> String {
    let mut start = stored(table);
    if start.len() + suffix.len() >= MAX_NAME_BYTES {
        let hash = short_hash(&start);
        while start.len() + hash.len() + suffix.len() >= MAX_NAME_BYTES {
            start.pop();
        }
        start += &hash;
    }
    format!("{start}_{suffix}")
}

pub fn short_hash(name: &str) -> String {
    blake3::hash(name.as_bytes()).to_hex()[..16].to_uppercase()
}

pub fn column_list(columns: &[String]) -> Sql {
    columns.iter().map(|column| quoted(column)).collect::<Vec<_>>().join(", ")
}

/// Puts a condition in brackets. The dictionary keeps a comment at the end of a condition, which would swallow the
/// closing one.
pub fn bracketed(condition: &str) -> Sql {
    if condition.contains("--") { format!("({condition}\n)") } else { format!("({condition})") }
}

impl Oracle {
    /// The state's columns must have been read already.
    pub(super) fn read_constraints(
        &self,
        session: &mut Session,
        table: &str,
        state: &mut TableState,
    ) -> Result<()> {
        let rows = session.collect(&self.about(table, CONSTRAINTS, &[LongText; 13]), cells)?;
        take_constraints(&rows, state);
        Ok(())
    }

    /// The keys of a table that flatload makes.
    pub(super) fn declared_keys(&self, table: &Table) -> Vec<Sql> {
        let declared_only = format!(" {DECLARED_ONLY}");
        let (key, state) = match table.role {
            Role::Journal | Role::Stage | Role::Input => (table.primary_key.as_slice(), ""),
            // With no index behind it, the key need not hold the partition column.
            Role::Dimension => (table.primary_key.get(..1).unwrap_or_default(), declared_only.as_str()),
            Role::Fact | Role::Aggregate | Role::Rollup => {
                (table.primary_key.as_slice(), declared_only.as_str())
            }
        };
        let named = |suffix: &str| format!("CONSTRAINT {}", quoted(&constraint_name(&table.name, suffix)));
        let mut keys = Vec::new();
        if !key.is_empty() {
            keys.push(format!("{} PRIMARY KEY ({}){state}", named("PK"), self.common().names(key)));
        }
        if table.role == Role::Fact {
            keys.extend((1..).zip(&table.references).map(|(number, reference)| {
                format!(
                    "{} FOREIGN KEY ({}) REFERENCES {} ({}) {DECLARED_ONLY}",
                    named(&format!("FK{number}")),
                    self.name(&reference.column),
                    self.table(&reference.dimension),
                    self.name(&reference.key)
                )
            }));
        }
        keys
    }

    /// Gives the stage each constraint that is in force, in the state that the table has it in. An exchange ignores the
    /// others.
    pub(super) fn mirrors(&self, swap: Swap) -> Vec<Sql> {
        let stage = self.table(swap.stage);
        let add = |(name, constraint): (String, &Constraint)| {
            format!("ALTER TABLE {stage} ADD CONSTRAINT {} {}", quoted(&name), definition(constraint))
        };
        mirror_names(swap).into_iter().zip(swap.state.constraints_in_force()).map(add).collect()
    }

    /// Drops those of the mirrors that the dictionary shows on the stage.
    pub(super) fn drop_mirrors(&self, session: &mut Session, stage: &str) -> Result<Vec<Sql>> {
        let mut names = self.constraint_names(session, stage)?;
        names.retain(|name| name.starts_with(MIRROR));
        Ok(self.drop_constraints(stage, &names))
    }

    /// What `drop_mirrors` gives once all of `mirrors` have run. The dictionary is asked for them in the order of their names.
    pub(super) fn expected_mirror_drops(&self, swap: Swap) -> Vec<Sql> {
        let mut names = mirror_names(swap);
        names.sort();
        self.drop_constraints(swap.stage, &names)
    }

    fn drop_constraints(&self, table: &str, names: &[String]) -> Vec<Sql> {
        let table = self.table(table);
        names.iter().map(|name| format!("ALTER TABLE {table} DROP CONSTRAINT {}", quoted(name))).collect()
    }

    pub(super) fn constraint_names(&self, session: &mut Session, table: &str) -> Result<Vec<String>> {
        let sql = "SELECT constraint_name FROM all_constraints WHERE owner = {owner} AND table_name = {table} ORDER BY 1";
        session.texts(&self.about(table, sql, &[LongText]))
    }
}

/// The stage's name for each of the table's constraints that are in force.
fn mirror_names(swap: Swap) -> Vec<String> {
    let hash = short_hash(&stored(swap.stage));
    let count = swap.state.constraints_in_force().count();
    (1..=count).map(|number| format!("{MIRROR}{hash}_{number}")).collect()
}

fn take_constraints(rows: &[Row], state: &mut TableState) {
    for constraint in rows.chunk_by(|a, b| a[0] == b[0]).map(constraint_of) {
        if is_not_null(&constraint, state) {
            continue;
        }
        if constraint.rule == Rule::PrimaryKey {
            state.primary_key = constraint.columns.clone();
        }
        state.exchange_obstacles.extend(exchange_obstacle(&constraint));
        state.constraints.push(constraint);
    }
}

fn constraint_of(rows: &[Row]) -> Constraint {
    let [
        name,
        kind,
        status,
        validated,
        rely,
        deferrable,
        deferred,
        on_delete,
        _,
        schema,
        table,
        _,
        condition,
    ] = &rows[0];
    let names_at = |position: usize| rows.iter().map(|row| row[position].clone()).collect();
    let rule = match kind.as_str() {
        "P" => Rule::PrimaryKey,
        "U" => Rule::Unique,
        "C" => Rule::Check(condition.clone()),
        _ => Rule::ForeignKey(Parent {
            schema: schema.clone(),
            table: table.clone(),
            columns: names_at(11),
            on_delete: match on_delete.as_str() {
                "CASCADE" => " ON DELETE CASCADE",
                "SET NULL" => " ON DELETE SET NULL",
                _ => "",
            },
        }),
    };
    Constraint {
        name: name.clone(),
        rule,
        columns: names_at(8),
        is_enabled: status == "ENABLED",
        is_validated: validated == "VALIDATED",
        is_relied_on: rely == "RELY",
        deferral: match (deferrable.as_str(), deferred.as_str()) {
            ("DEFERRABLE", "DEFERRED") => " DEFERRABLE INITIALLY DEFERRED",
            ("DEFERRABLE", _) => " DEFERRABLE",
            _ => "",
        },
    }
}

/// The dictionary shows a column's NOT NULL as a check. A stage gets that with the column.
fn is_not_null(constraint: &Constraint, state: &TableState) -> bool {
    let Rule::Check(condition) = &constraint.rule else { return false };
    let mut required = state.columns.iter().filter(|column| !column.nullable);
    constraint.is_enabled
        && required.any(|column| *condition == format!("{} IS NOT NULL", quoted(&column.name)))
}

fn exchange_obstacle(constraint: &Constraint) -> Option<String> {
    let name = &constraint.name;
    match &constraint.rule {
        Rule::PrimaryKey | Rule::Unique if constraint.is_enabled => {
            Some(format!("has the enabled key {name}, which an exchange checks against all history"))
        }
        Rule::ForeignKey(parent) if constraint.is_in_force() && parent.table.is_empty() => {
            Some(format!("has the foreign key {name} to a table that this account cannot see"))
        }
        _ => None,
    }
}

fn definition(constraint: &Constraint) -> Sql {
    let columns = column_list(&constraint.columns);
    let rule = match &constraint.rule {
        Rule::PrimaryKey => format!("PRIMARY KEY ({columns})"),
        Rule::Unique => format!("UNIQUE ({columns})"),
        Rule::Check(condition) => format!("CHECK {}", bracketed(condition)),
        Rule::ForeignKey(parent) => format!(
            "FOREIGN KEY ({columns}) REFERENCES {}.{} ({}){}",
            quoted(&parent.schema),
            quoted(&parent.table),
            column_list(&parent.columns),
            parent.on_delete
        ),
    };
    format!(
        "{rule}{}{} {} {}",
        constraint.deferral,
        if constraint.is_relied_on { " RELY" } else { "" },
        if constraint.is_enabled { "ENABLE" } else { "DISABLE" },
        if constraint.is_validated { "VALIDATE" } else { "NOVALIDATE" }
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::db::FoundColumn;

    fn state_with(rows: &[&str]) -> TableState {
        let column =
            |name: &str, nullable| FoundColumn { name: name.into(), nullable, ..FoundColumn::default() };
        let mut state =
            TableState { columns: vec![column("A", false), column("B", true)], ..TableState::default() };
        let row = |text: &&str| Row::try_from(Vec::from_iter(text.split('|').map(String::from))).unwrap();
        take_constraints(&Vec::from_iter(rows.iter().map(row)), &mut state);
        state
    }

    #[test]
    fn only_a_required_columns_own_check_is_left_out() {
        let state = state_with(&[
            r#"C1|C|ENABLED|VALIDATED|||||A||||"A" IS NOT NULL"#,
            r#"C2|C|ENABLED|VALIDATED|||||A||||"A" > 0 OR "B" IS NOT NULL"#,
            r#"C3|C|ENABLED|NOT VALIDATED|||||B||||"B" IS NOT NULL"#,
        ]);
        assert_eq!(Vec::from_iter(state.constraints.iter().map(|constraint| &constraint.name)), ["C2", "C3"]);
        assert!(state.exchange_obstacles.is_empty());
    }

    #[test]
    fn a_mirror_has_the_same_rule_and_state() {
        let state = state_with(&[
            "F|R|ENABLED|NOT VALIDATED|RELY|DEFERRABLE|DEFERRED|CASCADE|A|SH|TIMES|X|",
            "F|R|ENABLED|NOT VALIDATED|RELY|DEFERRABLE|DEFERRED|CASCADE|B|SH|TIMES|Y|",
            "P|P|DISABLED|NOT VALIDATED|RELY||||A||||",
            "U|U|DISABLED|VALIDATED|||||B||||",
        ]);
        assert_eq!(
            Vec::from_iter(state.constraints_in_force().map(definition)),
            [
                r#"FOREIGN KEY ("A", "B") REFERENCES "SH"."TIMES" ("X", "Y") ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED RELY ENABLE NOVALIDATE"#,
                r#"UNIQUE ("B") DISABLE VALIDATE"#
            ]
        );
        assert!(state.exchange_obstacles.is_empty() && state.forbids_dml());
        assert!(state.has_trusted_key("a") && !state.has_trusted_key("b"));
    }

    #[test]
    fn an_enabled_key_and_a_hidden_parent_rule_out_an_exchange() {
        let state = state_with(&["F|R|ENABLED|VALIDATED|||||A||||", "P|P|ENABLED|VALIDATED|||||A||||"]);
        assert_eq!(state.exchange_obstacles.len(), 2);
        assert_eq!(state.primary_key, ["A"]);
    }

    #[test]
    fn long_names_fit_and_stay_apart() {
        assert_eq!(constraint_name("sales", "FK1"), "SALES_FK1");
        let [one, other] = ["a", "b"].map(|end| constraint_name(&("€".repeat(42) + end), "PK"));
        assert!(one != other && one.len() <= MAX_NAME_BYTES);
    }
}
