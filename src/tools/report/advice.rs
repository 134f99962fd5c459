//! For a step that grows, the findings of `doctor` that would explain it.

use serde::Serialize;

use super::growth::Growth;
use super::history::StepId;
use crate::db::{Role, Sql};
use crate::step::StepName;
use crate::tools::doctor::{Finding, Kind};

#[derive(Debug, Serialize)]
pub struct Advice {
    /// There is no kind where `doctor` has no finding for such growth.
    pub kind: Option<Kind>,
    /// Whether `doctor` finds it on the server now. If not, it is the usual cause.
    pub is_found: bool,
    pub problem: String,
    pub remedy: String,
    pub sql: Vec<Sql>,
}

/// The findings that can make a step grow, the commonest first. The words are those of the commonest.
struct Suspects {
    kinds: &'static [Kind],
    problem: &'static str,
    remedy: &'static str,
}

const USE_EXCHANGE: &str = "load with the default strategy, `exchange`";
const INDEXES: Suspects = Suspects {
    kinds: &[Kind::IndexRebuild, Kind::GlobalIndex],
    problem: "each run builds the indexes of the whole table again",
    remedy: USE_EXCHANGE,
};
const STATISTICS: Suspects = Suspects {
    kinds: &[Kind::WholeTableStatistics, Kind::TooManyPartitions],
    problem: "each run gathers the statistics of the whole table",
    remedy: "load with the default strategy, `exchange`; on Oracle, make the statistics incremental",
};
const PARTITIONS: Suspects = Suspects {
    kinds: &[Kind::TooManyPartitions, Kind::RowsInMaxvalue, Kind::GlobalIndex, Kind::ValidatingConstraint],
    problem: "the server goes through all of the table's partitions",
    remedy: "run `flatload maintain` monthly, or set a `retention`",
};
const AGGREGATES: Suspects = Suspects {
    kinds: &[Kind::CompleteRefresh, Kind::UnpartitionedFact, Kind::NoPruning],
    problem: "each run computes the aggregate from all history",
    remedy: USE_EXCHANGE,
};
const VERSIONS: Suspects = Suspects {
    kinds: &[Kind::UnpartitionedDimension, Kind::NoPruning, Kind::RowsInMaxvalue],
    problem: "a load goes through the closed versions, or there are ever more current members",
    remedy: "partition the dimension by the end of its versions, which `flatload migrate` does",
};
const FACTS: Suspects = Suspects {
    kinds: &[
        Kind::UnpartitionedFact,
        Kind::TooFewPartitions,
        Kind::NoExchange,
        Kind::NoPruning,
        Kind::GlobalIndex,
    ],
    problem: "a day's rows go into a table or a partition that holds ever more",
    remedy: "partition the table by its date, which `flatload migrate` does, and load it by exchange",
};
/// The suspects for the steps that touch nothing but the day's own rows.
const SURROUNDINGS: Suspects = Suspects {
    kinds: &[],
    problem: "the step reads no history, so the machine or the server has got slower",
    remedy: "look at what else runs in the night, and at the server's free memory",
};

fn suspects(step: &str, role: Option<Role>) -> &'static Suspects {
    use StepName::*;
    // A history from a CSV file may have steps of any name.
    match (step.parse().ok(), role) {
        (Some(ReadInput | Land | Load | JudgeRows | CheckTotals | Index | Compress), _) => &SURROUNDINGS,
        (Some(RebuildIndexes), _) => &INDEXES,
        (Some(Statistics | TableStatistics), _) => &STATISTICS,
        (Some(Exchange | Lock | Inspect | AddPartitions | CreateStage), _) | (_, None) => &PARTITIONS,
        (_, Some(Role::Dimension)) => &VERSIONS,
        (_, Some(Role::Fact)) => &FACTS,
        (_, Some(_)) => &AGGREGATES,
    }
}

fn usual(kind: Option<Kind>, problem: &str, remedy: &str) -> Advice {
    Advice { kind, is_found: false, problem: problem.into(), remedy: remedy.into(), sql: Vec::new() }
}

/// The advice for a load whose steps are not known.
pub fn for_whole_load(growth: &Growth) -> Vec<Advice> {
    let problem = "the load does work on the days that it has loaded before";
    let remedy = "`flatload doctor --url URL` names the tables and gives the SQL, and only reads";
    growth
        .grows_with_history
        .then(|| usual(None, problem, remedy))
        .into_iter()
        .chain(for_input(growth))
        .collect()
}

fn for_input(growth: &Growth) -> Option<Advice> {
    let remedy = "no design removes that; it takes more cores or faster disks, or less input";
    growth.grows_with_input.then(|| usual(None, "the input itself grows", remedy))
}

/// `findings` are those about the step's table, and for an aggregate about its fact too.
pub fn for_step(name: &StepId, role: Option<Role>, growth: &Growth, findings: &[&Finding]) -> Vec<Advice> {
    let mut advice = Vec::new();
    if growth.grows_with_history {
        let Suspects { kinds, problem, remedy } = suspects(&name.step, role);
        advice.extend(findings.iter().filter(|finding| kinds.contains(&finding.kind)).map(|finding| {
            Advice {
                kind: Some(finding.kind),
                is_found: true,
                problem: finding.problem.clone(),
                remedy: finding.remedy.clone(),
                sql: finding.sql.clone(),
            }
        }));
        if advice.is_empty() {
            advice.push(usual(kinds.first().copied(), problem, remedy));
        }
    }
    advice.extend(for_input(growth));
    advice
}
