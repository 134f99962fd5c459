//! Checks staged rows against the rules of their table that an exchange would not check.

use super::{Query, Session, StepRunner};
use crate::error::{Error, Result};
use crate::step::{Step, StepName};

/// Counts the rows of a stage that a constraint or a unique index of its table would refuse.
pub struct Breach {
    /// The rule in words, such as "the constraint SALES_FK".
    pub of: String,
    pub query: Query,
}

impl Breach {
    /// The step of `require_none`.
    pub fn step(table: &str, breaches: &[Self]) -> Step {
        let why = "a row that the table would refuse must refuse its day before the commit";
        let sql = breaches.iter().map(|breach| breach.query.sql.clone()).collect();
        Step::new(table, StepName::CheckConstraints, why, sql)
    }

    /// Refuses the staged rows if any of them breaks a rule of the table.
    pub fn require_none(
        runner: &dyn StepRunner,
        session: &mut Session,
        table: &str,
        breaches: &[Self],
    ) -> Result<()> {
        if breaches.is_empty() {
            return Ok(());
        }
        runner.timed(session, table, StepName::CheckConstraints, &mut |session, _| {
            for Self { of, query } in breaches {
                if let Some(rows @ 1..) = session.integer(query)? {
                    return Err(Error::refused(format!("{of} refuses {rows} of the new rows")));
                }
            }
            Ok(())
        })
    }

    /// Whether the server takes each query. It may not, as when the account cannot read the parent of a foreign key. The
    /// operator is then warned that the table is loaded in place.
    pub fn can_check(
        runner: &dyn StepRunner,
        session: &mut Session,
        table: &str,
        breaches: &[Self],
    ) -> Result<bool> {
        for breach in breaches {
            match session.integer(&breach.trial()) {
                Err(refusal) if session.publisher().is_refusal(&refusal) => {
                    runner.warn(format!(
                        "{table}: it is loaded by DELETE and INSERT, as no query can check {}: {}",
                        breach.of,
                        refusal.cause()
                    ));
                    return Ok(false);
                }
                outcome => outcome?,
            };
        }
        Ok(true)
    }

    /// A query that reads no row, and fails if the real one would.
    fn trial(&self) -> Query {
        Query::new(format!("SELECT * FROM ({}) t WHERE 1 = 0", self.query.sql), self.query.types.clone())
    }
}
