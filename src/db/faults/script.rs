//! The faults of one command, as a JSON list such as
//! `[{"text":"EXCHANGE PARTITION","effect":{"fail":14098}},{"text":"COMMIT","at_start":true,"spared":2,"effect":"kill"}]`.

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

const VARIABLE: &str = "FLATLOAD_FAULTS";

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    /// The statement fails with this error number of the server's, and has no effect.
    Fail(u32),
    /// The connection breaks before the statement arrives.
    LoseRequest,
    /// The statement takes effect, and then the connection breaks.
    LoseReply,
    /// The statement takes effect, and then the process ends.
    Kill,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fault {
    /// What the statement contains, in the same case.
    text: String,
    /// Whether the statement must start with the text.
    #[serde(default)]
    at_start: bool,
    /// How many matching statements pass first.
    #[serde(default)]
    spared: usize,
    /// Whether it strikes every later match too.
    #[serde(default)]
    always: bool,
    /// With this it strikes only a user's query, once that has given so many rows or has ended.
    pub after_rows: Option<u64>,
    pub effect: Effect,
}

impl Fault {
    pub fn reaches_the_server(&self) -> bool {
        self.after_rows.is_some() || matches!(self.effect, Effect::LoseReply | Effect::Kill)
    }

    fn matches(&self, sql: &str, is_users_query: bool) -> bool {
        if self.after_rows.is_some() && !is_users_query {
            return false;
        }
        if self.at_start { sql.starts_with(&self.text) } else { sql.contains(&self.text) }
    }
}

#[derive(Default)]
pub struct Script {
    faults: Vec<Fault>,
}

impl Script {
    pub fn from_environment() -> Result<Self> {
        match std::env::var(VARIABLE) {
            Ok(json) => Self::parse(&json),
            Err(_) => Ok(Self::default()),
        }
    }

    fn parse(json: &str) -> Result<Self> {
        let faults =
            serde_json::from_str(json).map_err(|error| Error::invalid(format!("{VARIABLE}: {error}")))?;
        Ok(Self { faults })
    }

    /// The first fault that is due at this statement. Any other that is due waits for its next match.
    pub fn strike(&mut self, sql: &str, is_users_query: bool) -> Option<Fault> {
        let due =
            self.faults.iter().position(|fault| fault.spared == 0 && fault.matches(sql, is_users_query));
        for fault in &mut self.faults {
            if fault.matches(sql, is_users_query) {
                fault.spared = fault.spared.saturating_sub(1);
            }
        }
        let due = due?;
        if self.faults[due].always { Some(self.faults[due].clone()) } else { Some(self.faults.remove(due)) }
    }
}

#[cfg(test)]
mod tests {
    use super::Effect::*;
    use super::*;

    fn effects(json: &str, statements: &[&str]) -> Vec<Option<Effect>> {
        let mut script = Script::parse(json).unwrap();
        statements.iter().map(|sql| script.strike(sql, false).map(|fault| fault.effect)).collect()
    }

    #[test]
    fn a_fault_spares_its_first_matches_and_then_strikes_once_or_always() {
        let statements = ["a", "b", "ba", "a"];
        let once = r#"[{"text":"a","spared":1,"effect":"kill"}]"#;
        assert_eq!(effects(once, &statements), [None, None, Some(Kill), None]);
        let always = r#"[{"text":"a","spared":1,"always":true,"effect":"kill"}]"#;
        assert_eq!(effects(always, &statements), [None, None, Some(Kill), Some(Kill)]);
        let at_start = r#"[{"text":"a","spared":1,"at_start":true,"effect":"kill"}]"#;
        assert_eq!(effects(at_start, &statements), [None, None, None, Some(Kill)]);
    }

    #[test]
    fn faults_that_are_due_together_take_turns() {
        let both = r#"[{"text":"a","effect":{"fail":60}},{"text":"a","effect":"lose_reply"}]"#;
        assert_eq!(effects(both, &["a", "a", "a"]), [Some(Fail(60)), Some(LoseReply), None]);
    }

    #[test]
    fn a_fault_after_some_rows_waits_for_a_users_query() {
        let mut script = Script::parse(r#"[{"text":"a","after_rows":1,"effect":"kill"}]"#).unwrap();
        assert!(script.strike("a", false).is_none());
        assert!(script.strike("a", true).is_some());
    }

    #[test]
    fn a_misspelled_key_is_refused() {
        let error = Script::parse(r#"[{"text":"a","spare":1,"effect":"kill"}]"#).err().unwrap();
        assert!(error.to_string().starts_with("FLATLOAD_FAULTS: unknown field `spare`"), "{error}");
    }
}
