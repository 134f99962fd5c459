//! Compares the statements that a command has sent with the steps of its plan.
//!
//! - Each statement that writes must be one of a planned step.
//! - The statements of one table's steps come in the plan's order. Tables work side by side, but none passes a step named
//!   `commit` before the others have done what the plan has in front of it.
//! - Each planned statement that writes must be sent, unless its step has an `only_if`.
//! - The statements of a step with `for_each` are compared without their digits. They may come again until their table has
//!   gone on to a step without `for_each`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use crate::statements::Watched;

/// `planned_steps` is the JSON array of a plan's steps.
#[track_caller]
pub fn assert_follows(planned_steps: &Value, sent: &Watched) {
    let statements: Vec<_> = sent.statements.iter().map(|statement| statement.sql.as_str()).collect();
    if let Err(deviation) = compare(planned_steps, &statements) {
        let written: Vec<_> = statements.into_iter().filter(|sql| writes(sql)).collect();
        panic!("{deviation}\n\nThe plan: {planned_steps:#}\n\nSent:\n{}", written.join(";\n"));
    }
}

/// A dry run may not even write to the journal.
#[track_caller]
pub fn assert_only_reads(sent: &Watched) {
    for statement in &sent.statements {
        assert!(changes_nothing(&statement.sql), "a dry run sent {}", statement.sql);
    }
}

fn changes_nothing(sql: &str) -> bool {
    static HARMLESS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(SELECT|SHOW|EXPLAIN|SET|ALTER SESSION|START TRANSACTION|BEGIN$|COMMIT$|ROLLBACK$)")
            .unwrap()
    });
    // On MySQL, grants are tested by statements that must fail, on a table that never exists.
    HARMLESS.is_match(sql) || sql.contains(" flatload_absent")
}

fn writes(sql: &str) -> bool {
    static WRITER_LOCK: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^DO RELEASE_LOCK|DBMS_LOCK\.(REQUEST|RELEASE)").unwrap());
    // A table of the journal has one word after the prefix. Stages, work tables and copies have more.
    static ON_THE_JOURNAL: LazyLock<Regex> = LazyLock::new(|| {
        let verb = "INSERT INTO|UPDATE|DELETE FROM|LOAD DATA LOCAL INFILE '[^']*' INTO TABLE";
        Regex::new(&format!(r#"^({verb}) (`flatload_[a-z]+`|("[^"]+"\.)?"FLATLOAD_[A-Z]+")"#)).unwrap()
    });
    !changes_nothing(sql) && !WRITER_LOCK.is_match(sql) && !ON_THE_JOURNAL.is_match(sql)
}

/// The stage of a batch's second piece has one more number in its name, and a list may have any number of keys.
fn without_digits(sql: &str) -> String {
    static DIGITS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\d+((_|, )\d+)*").unwrap());
    DIGITS.replace_all(sql, "#").into_owned()
}

/// A planned statement that writes, or a barrier.
#[derive(Clone, Copy)]
struct Entry<'a> {
    /// None for the barrier of a commit.
    sql: Option<&'a str>,
    /// The position of its step in the plan.
    step: usize,
    is_optional: bool,
    is_repeated: bool,
}

impl Entry<'_> {
    fn matches(&self, sent: &str) -> bool {
        self.sql
            .is_some_and(|sql| sql == sent || self.is_repeated && without_digits(sql) == without_digits(sent))
    }
}

/// For each table, its entries in order. Every table has every barrier.
struct Lanes<'a>(Vec<Vec<Entry<'a>>>);

/// For each lane, how many of its entries lie behind.
type Progress = Vec<usize>;

impl<'a> Lanes<'a> {
    fn of(planned_steps: &'a Value) -> Self {
        let steps = planned_steps.as_array().expect("a plan is an array of steps");
        let table_of = |step: &'a Value| step["table"].as_str().expect("a step has a table");
        let mut lanes: BTreeMap<_, _> = steps.iter().map(|step| (table_of(step), Vec::new())).collect();
        for (position, step) in steps.iter().enumerate() {
            let is_repeated = step["for_each"].is_string();
            let barrier = Entry { sql: None, step: position, is_optional: true, is_repeated };
            let is_commit = step["step"] == "commit";
            // A commit's own statements stand between two barriers.
            if is_commit {
                lanes.values_mut().for_each(|lane| lane.push(barrier));
            }
            let statements = step["sql"].as_array().expect("a step has SQL").iter().filter_map(Value::as_str);
            for sql in statements.filter(|sql| writes(sql)) {
                let entry = Entry { sql: Some(sql), is_optional: step["only_if"].is_string(), ..barrier };
                lanes.get_mut(table_of(step)).unwrap().push(entry);
            }
            if is_commit {
                lanes.values_mut().for_each(|lane| lane.push(barrier));
            }
        }
        Self(lanes.into_values().collect())
    }

    /// Each way in which the plan can have gone on with the `sent` statement. There may be several, since a plan can have
    /// the same statement more than once.
    fn after(&self, progress: &Progress, sent: &str) -> Vec<Progress> {
        let mut ways = Vec::new();
        for (number, lane) in self.0.iter().enumerate() {
            let (behind, ahead) = lane.split_at(progress[number]);
            if behind.iter().rev().take_while(|entry| entry.is_repeated).any(|entry| entry.matches(sent)) {
                ways.push(progress.clone());
            }
            for (offset, entry) in ahead.iter().enumerate() {
                if entry.matches(sent) {
                    let mut next = progress.clone();
                    next[number] += offset + 1;
                    let barriers = ahead[..offset].iter().filter(|entry| entry.sql.is_none()).count();
                    ways.extend(self.past_barriers(next, number, barriers));
                }
                if !entry.is_optional {
                    break;
                }
            }
        }
        ways
    }

    /// Takes the other lanes past as many barriers as the `leader` has passed. None if one has work left before them.
    fn past_barriers(&self, mut progress: Progress, leader: usize, barriers: usize) -> Option<Progress> {
        for (number, lane) in self.0.iter().enumerate().filter(|(number, _)| *number != leader) {
            let mut left = barriers;
            while left > 0 {
                let entry = lane[progress[number]];
                if !entry.is_optional {
                    return None;
                }
                left -= usize::from(entry.sql.is_none());
                progress[number] += 1;
            }
        }
        Some(progress)
    }

    /// The first statement that must be sent, and has not been.
    fn first_due(&self, progress: &Progress) -> Option<&'a str> {
        let ahead = self.0.iter().zip(progress).flat_map(|(lane, behind)| &lane[*behind..]);
        ahead.filter(|entry| !entry.is_optional).min_by_key(|entry| entry.step)?.sql
    }
}

fn compare(planned_steps: &Value, sent: &[&str]) -> Result<(), String> {
    let lanes = Lanes::of(planned_steps);
    let mut ways = BTreeSet::from([vec![0; lanes.0.len()]]);
    for sql in sent.iter().filter(|sql| writes(sql)) {
        let next: BTreeSet<_> = ways.iter().flat_map(|progress| lanes.after(progress, sql)).collect();
        if next.is_empty() {
            if !lanes.0.iter().flatten().any(|entry| entry.matches(sql)) {
                return Err(format!("not planned: {sql}"));
            }
            let due = ways.last().and_then(|progress| lanes.first_due(progress)).unwrap_or("nothing");
            return Err(format!("out of order: {sql}\ndue first: {due}"));
        }
        ways = next;
    }
    let unsent: Option<Vec<_>> = ways.iter().map(|progress| lanes.first_due(progress)).collect();
    match unsent.and_then(|mut unsent| unsent.pop()) {
        Some(sql) => Err(format!("not sent: {sql}")),
        None => Ok(()),
    }
}

/// The first line of the deviation, or "ok".
fn verdict(planned_steps: &Value, sent: &[&str]) -> String {
    compare(planned_steps, sent)
        .err()
        .map_or("ok".into(), |deviation| deviation.lines().next().unwrap().into())
}

#[test]
fn an_unplanned_a_misordered_and_a_missing_statement_are_each_found() {
    let plan = json!([
        { "table": "a", "step": "create stage", "sql": ["CREATE a", "SET x = 1"] },
        { "table": "a", "step": "index", "sql": ["INDEX a"] },
        { "table": "b", "step": "create stage", "sql": ["CREATE b"] },
        { "table": "", "step": "commit", "sql": [] },
        { "table": "a", "step": "exchange", "sql": ["EXCHANGE a"] },
        { "table": "a", "step": "copy in", "only_if": "it is refused", "sql": ["COPY a"] },
    ]);
    for (sent, expected) in [
        ("CREATE a; INDEX a; CREATE b; COMMIT; EXCHANGE a", "ok"),
        ("CREATE b; SELECT 1; CREATE a; INDEX a; EXCHANGE a; COPY a", "ok"),
        ("CREATE a; DROP a", "not planned: DROP a"),
        ("INDEX a; CREATE a", "out of order: INDEX a"),
        ("CREATE a; INDEX a; EXCHANGE a; CREATE b", "out of order: EXCHANGE a"),
        ("CREATE a; INDEX a; CREATE b; EXCHANGE a; EXCHANGE a", "out of order: EXCHANGE a"),
        ("CREATE a; INDEX a; CREATE b", "not sent: EXCHANGE a"),
    ] {
        assert_eq!(verdict(&plan, &Vec::from_iter(sent.split("; "))), expected, "{sent}");
    }
}

#[test]
fn only_a_repeated_step_may_come_again_and_with_other_digits() {
    let plan = json!([
        { "table": "a", "step": "backfill", "for_each": "day", "sql": ["DELETE 1", "FILL 1"] },
        { "table": "a", "step": "statistics", "for_each": "day", "sql": ["ANALYZE p1"] },
        { "table": "a", "step": "drop stages", "sql": ["DROP s1"] },
    ]);
    for (sent, expected) in [
        ("DELETE 1; FILL 1; ANALYZE p1; DELETE 22; FILL 22; ANALYZE p22; DROP s1", "ok"),
        ("FILL 1; DELETE 1", "out of order: FILL 1"),
        ("DELETE 1; FILL 1; ANALYZE p1; DROP s2", "not planned: DROP s2"),
        ("DELETE 1; FILL 1; ANALYZE p1; DROP s1; DELETE 2", "out of order: DELETE 2"),
    ] {
        assert_eq!(verdict(&plan, &Vec::from_iter(sent.split("; "))), expected, "{sent}");
    }
}

#[test]
fn the_journal_s_bookkeeping_needs_no_plan_but_stages_and_work_tables_do() {
    assert!(!writes("INSERT INTO `flatload_loads` (a) VALUES (1)"));
    assert!(!writes(r#"UPDATE "DWH"."FLATLOAD_RUNS" SET a = 1"#));
    assert!(writes("DROP TABLE `flatload_loads`"));
    assert!(writes("DELETE FROM `flatload_work_sale_0a1b2c3d`"));
    assert!(writes(r#"INSERT INTO "DWH"."FLATLOAD_STAGE_1_1_1" (a) VALUES (:1)"#));
    assert!(writes("BEGIN\n  DBMS_STATS.GATHER_TABLE_STATS('DWH', 'SALE');\nEND;"));
}
