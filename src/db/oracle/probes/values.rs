//! Tries the Oracle functions with which the server converts, checks and compares a query's values.

use crate::db::oracle::Oracle;
use crate::db::probe::Assumption;
use crate::db::{Holds, RowSql, Sql};

impl Oracle {
    pub(super) fn values(&self) -> Vec<Assumption<'_>> {
        let text_of = |value: Sql, holds| self.plain_text(&value, holds);
        let moment = |text| text_of(self.moment(text), Holds::Moment { decimals: 6 });
        let number = |text| text_of(self.number(text, 10), Holds::Number { digits: None });
        let widest = "'-9999999999999999999999999999.9999999999'";
        vec![
            all_hold(
                "texts become dates and numbers exactly, and a time that is left out is zero",
                vec![
                    format!("{} = '2024-02-29 00:00:00.000000'", moment("'2024-02-29'")),
                    format!("{} = '2024-02-29 23:59:59.000000'", moment("'2024-02-29 23:59:59'")),
                    format!("{} = '2024-02-29 23:59:59.500000'", moment("'2024-02-29 23:59:59.5'")),
                    format!("{} = DATE '2024-02-29'", self.day("'20240229'")),
                    format!("{} = {widest}", number(widest)),
                ],
            ),
            all_hold(
                "a pattern matches only a whole text, and a comparison counts NULL and a trailing space",
                vec![
                    self.matches("'12'", "[0-9]+"),
                    format!("NOT {}", self.matches("'12' || CHR(10)", "[0-9]+")),
                    format!("NOT {}", self.matches("'12' || CHR(10) || '3'", "[0-9]+")),
                    format!("NOT {}", self.matches("'A'", "[a-z]")),
                    self.differ("'a'", "'a '"),
                    self.differ("'a'", "NULL"),
                ],
            ),
        ]
    }
}

fn all_hold(claim: &'static str, conditions: Vec<Sql>) -> Assumption<'static> {
    Assumption::probed(claim, move |rig| {
        conditions
            .iter()
            .try_for_each(|condition| rig.gives(&format!("SELECT COUNT(*) FROM dual WHERE {condition}"), 1))
    })
}
