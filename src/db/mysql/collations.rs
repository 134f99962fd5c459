//! Which texts a collation takes for the same.

use super::Mysql;
use crate::db::{Dialect, Query, Session, Sql};
use crate::error::{Result, Symptom};
use crate::model::ColumnType::{Bigint, LongText};
use crate::model::Value;

impl Mysql {
    fn collated_literal(self, text: &str, collation: &str) -> Sql {
        self.collated(self.literal(Value::Text(text)), Some(collation))
    }

    /// Gives each letter's weight in hex digits, or None for a letter that the collation's character set lacks.
    pub(super) fn weigh(
        self,
        session: &mut Session,
        collation: &str,
        letters: &[char],
    ) -> Result<Vec<Option<String>>> {
        let weight = |letter: &char| {
            let letter = letter.to_string();
            let literal = self.literal(Value::Text(&letter));
            let collated = self.collated_literal(&letter, collation);
            format!(
                "IF(HEX(CONVERT({collated} USING utf8mb4)) = HEX({literal}), CONCAT('x', HEX(WEIGHT_STRING({collated}))), NULL)"
            )
        };
        let sql = format!("SELECT {}", letters.iter().map(weight).collect::<Vec<_>>().join(", "));
        let read =
            |row: &[Value]| Some(row.iter().map(|weight| Some(weight.as_text()?[1..].to_owned())).collect());
        match session.collect(&Query::new(sql, vec![LongText; letters.len()]), read) {
            // The server warns of a letter that it cannot convert.
            Err(error) if error.shows(Symptom::Warning) && letters.len() == 1 => Ok(vec![None]),
            rows => Ok(rows?.pop().unwrap_or_default()),
        }
    }

    pub(super) fn is_padded(self, session: &mut Session, collation: &str) -> Result<bool> {
        let sql = format!(
            "SELECT {} = {}",
            self.collated_literal("a", collation),
            self.collated_literal("a ", collation)
        );
        Ok(session.integer(&Query::new(sql, vec![Bigint]))? == Some(1))
    }
}
