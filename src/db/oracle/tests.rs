//! What the back end makes of the server's answers, which are given here as texts.

use chrono::{Days, NaiveDate};

use super::errors::from_server;
use crate::db::*;
use crate::error::Result;
use crate::model::{Column, ColumnType, DateRange, Period, Rows, Value};

/// Gives the rows for a statement, with `|` between the cells of each.
type Answer = fn(&str, &[String]) -> Result<Vec<String>>;

struct Scripted(Answer);

impl Connection for Scripted {
    fn execute(&mut self, sql: &str) -> Result<u64> {
        self.0(sql, &[]).map(|_| 0)
    }

    fn query(&mut self, query: &Query, visit: Visit) -> Result<()> {
        if query.sql == super::TRAITS {
            return visit(&["DWH".into(), 1.into(), 1.into()]);
        }
        for row in self.0(&query.sql, &query.binds)? {
            let value = |(cell, kind): (_, &ColumnType)| match cell {
                "" => Value::Null,
                _ => Value::from_plain(cell, *kind).unwrap(),
            };
            visit(&Vec::from_iter(row.split('|').zip(&query.types).map(value)))?;
        }
        Ok(())
    }

    fn fetch(&mut self, _: &str, _: &mut dyn Receiver) -> Result<()> {
        unimplemented!()
    }

    fn load(&mut self, _: &str, _: &Table, _: &Rows) -> Result<u64> {
        unimplemented!()
    }

    fn begin(&mut self) -> Result<()> {
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        Ok(())
    }

    fn rollback(&mut self) -> Result<()> {
        Ok(())
    }

    fn canceller(&self) -> Canceller {
        Box::new(|| ())
    }
}

fn open(answer: Answer) -> Result<Database> {
    super::open(Box::new(move || Ok(Box::new(Scripted(answer)))), Settings::default())
}

fn rows(rows: &[&str]) -> Result<Vec<String>> {
    Ok(rows.iter().map(|row| row.to_string()).collect())
}

fn day(number: u64) -> NaiveDate {
    NaiveDate::from_ymd_opt(2024, 1, 1).unwrap() + Days::new(number)
}

fn daily() -> TableState {
    let date = Column::new("D", ColumnType::Date);
    let layout = Some(Layout { column: date.clone(), period: Period::Day });
    let table =
        Table { layout, indexes: vec![Index::on("IX", ["D"])], ..Table::new("f", Role::Fact, vec![date]) };
    TableState { interval: Some(Interval::Days(1)), ..TableState::new(&table) }
}

fn swap(state: &TableState, number: u64) -> Swap<'_> {
    Swap { table: "f", state, period: DateRange::day(day(number)), stage: "s" }
}

/// A partition for each even day up to 200, in a tablespace with its number.
fn partitions(sql: &str) -> Vec<String> {
    let skipped = if sql.contains("MAX(partition_position) - 64") { 101 - 64 } else { 0 };
    let row =
        |half: u64| format!("P{0}|{half}|{0}|T{0}|||TIMESTAMP' {1} 00:00:00'", half * 2, day(half * 2 + 1));
    (skipped..=100).map(row).collect()
}

#[test]
fn a_forbidden_setting_stops_a_connection_only_if_results_depend_on_it() {
    fn forbid(sql: &str, setting: &str) -> Result<Vec<String>> {
        if sql.contains(setting) { Err(from_server(1031, "")) } else { rows(&[]) }
    }
    assert!(open(|sql, _| forbid(sql, "QUERY_REWRITE_ENABLED")).is_ok());
    assert!(open(|sql, _| forbid(sql, "OPTIMIZER_IGNORE_HINTS")).is_ok());
    assert!(open(|sql, _| forbid(sql, "QUERY_REWRITE_INTEGRITY")).is_err());
}

#[test]
fn a_partition_is_found_however_old_and_a_missing_interval_has_no_housing_of_its_own() {
    let database =
        open(|sql, _| if sql.contains("p.high_value") { Ok(partitions(sql)) } else { rows(&[]) }).unwrap();
    let state = daily();
    let tablespace = |number| {
        let housing = database
            .dialect()
            .publisher()
            .housing(&mut database.session().unwrap(), swap(&state, number))
            .unwrap();
        housing.and_then(|housing| housing.segment.tablespace)
    };
    for number in [0, 72, 74, 76, 200] {
        assert_eq!(tablespace(number), Some(format!("T{number}")));
    }
    assert_eq!([1, 199, 201].map(tablespace), [None, None, None]);
}

#[test]
fn a_composite_partition_is_fingerprinted_and_repaired_by_its_subpartitions() {
    let database = open(|sql, binds| match sql {
        _ if sql.contains("p.high_value") => Ok(partitions(sql)),
        _ if sql.contains("'TABLE SUBPARTITION'") && binds[2] == "P200" => rows(&["7", "8"]),
        _ if sql.contains("FROM all_tab_subpartitions") => rows(&["A||||", "B||||"]),
        _ if sql.contains("FROM all_objects") => rows(&["8", "9"]),
        _ => rows(&[]),
    })
    .unwrap();
    let mut state = daily();
    state.housing.subpartitioned_by = Some("HASH (N)".into());
    let session = &mut database.session().unwrap();
    let sides = session.publisher().fingerprints(session, swap(&state, 200), "").unwrap();
    assert!(sides.stage.is_some() && sides.partition.is_some() && sides.stage != sides.partition);
    let server = super::Oracle::offline(&Settings { schema: Some("dwh".into()), ..Settings::default() });
    assert_eq!(
        server.index_repairs(session, swap(&state, 200)).unwrap(),
        ["A", "B"].map(|name| format!(
            r#"ALTER TABLE "DWH"."F" MODIFY SUBPARTITION "{name}" REBUILD UNUSABLE LOCAL INDEXES"#
        ))
    );
}

#[test]
fn a_table_shows_its_template_its_statistics_and_its_change_capture() {
    let database = open(|sql, _| match sql {
        _ if sql.contains("FROM all_tab_cols") => rows(&["D|N|NO|NO|DATE||0|||7|"]),
        _ if sql.contains("FROM all_part_tables") => {
            rows(&["D|RANGE|LIST|INTERVAL '1' DAY|DATA|ENABLED|ADVANCED|2"])
        }
        _ if sql.contains("FROM all_subpart_key_columns") => rows(&["REGION"]),
        _ if sql.contains("FROM all_subpartition_templates") => rows(&["NORTH|'N'", "|DEFAULT"]),
        _ if sql.contains("interval = 'NO'") => rows(&["P0|TIMESTAMP' 2024-01-01 00:00:00'"]),
        _ if sql.contains("GET_PREFS") => rows(&["FALSE|TRUE|DBMS_STATS.AUTO_SAMPLE_SIZE|AUTO"]),
        _ if sql.contains("FROM all_log_groups") => rows(&["1"]),
        _ => rows(&[]),
    })
    .unwrap();
    let state = database.session().unwrap().describe("f").unwrap().unwrap();
    let tablespaces = state
        .housing
        .subpartitions
        .iter()
        .map(|subpartition| subpartition.segment.tablespace.as_deref().unwrap());
    assert_eq!(Vec::from_iter(tablespaces), ["NORTH", "DATA"]);
    assert_eq!(state.housing.subpartitioned_by.as_deref(), Some(r#"LIST ("REGION")"#));
    assert_eq!(state.interval, Some(Interval::Days(1)));
    assert_eq!(state.statistics, Statistics::NotIncremental(vec!["INCREMENTAL is FALSE".into()]));
    assert!(matches!(&state.exchange_obstacles[..], [only] if only.contains("bypass_change_capture")));
}

#[test]
fn the_keys_of_a_copy_take_the_names_that_the_old_table_gives_up() {
    let database = open(|sql, binds| match sql {
        _ if sql.starts_with("SELECT constraint_name") => rows(&["NEW_F_FK1", "NEW_F_PK", "SYS_C1"]),
        _ if sql.contains("constraint_name = :2") && binds[1] == "F_PK" => rows(&["OLD_F"]),
        _ => rows(&[]),
    })
    .unwrap();
    let names = Renaming { table: "f".into(), copy: "new_f".into(), old: "old_f".into() };
    let statements =
        database.altering().unwrap().after_swap(&mut database.session().unwrap(), &names).unwrap();
    assert_eq!(statements.len(), 3);
    assert!(statements[0].ends_with(r#""F" RENAME CONSTRAINT "NEW_F_FK1" TO "F_FK1""#));
    assert!(statements[1].contains(r#""OLD_F" RENAME CONSTRAINT "F_PK" TO "OLD_F_"#));
    assert!(statements[2].ends_with(r#""F" RENAME CONSTRAINT "NEW_F_PK" TO "F_PK""#));
}
