//! The query behind an aggregate, with the same arithmetic on every server.

use super::{Dialect, Filter, Sql, Table};
use crate::model::{Aggregate, Column, ColumnType, Days, Expr, Function, Measure, Operator, Value};

impl dyn Dialect + '_ {
    /// Fills `into`, whose columns are the day, the groups and the measures, from the facts in `from`.
    pub fn aggregate(&self, aggregate: &Aggregate, date: &Column, from: &str, into: &Table) -> Sql {
        let (stage, columns) = (self.table(&into.name), self.names(into.column_names()));
        format!("{} {stage} ({columns})\n{}", self.insert_into_stage(), self.grouped(aggregate, date, from))
    }

    /// Inserts the groups of some `days` of a fact into the aggregate's own table.
    pub fn regroup(
        &self,
        aggregate: &Aggregate,
        date: &Column,
        fact: &str,
        days: &Days,
        into: &Table,
    ) -> Sql {
        let (table, columns) = (self.table(&into.name), self.names(into.column_names()));
        let facts = self.table(fact) + &self.clause(&[Filter::On(date, days)]);
        format!("INSERT INTO {table} ({columns})\n{}", self.grouped_from(aggregate, date, &facts))
    }

    pub fn grouped(&self, aggregate: &Aggregate, date: &Column, from: &str) -> Sql {
        self.grouped_from(aggregate, date, &self.table(from))
    }

    /// `facts` is all that stands between FROM and GROUP BY.
    pub(super) fn grouped_from(&self, aggregate: &Aggregate, date: &Column, facts: &str) -> Sql {
        let groups = aggregate.group_by.iter().map(|column| self.name(&column.name));
        let groups = std::iter::once(self.day_of(date)).chain(groups).collect::<Vec<_>>().join(", ");
        let named =
            |measure: &Measure| format!("{} AS {}", self.measure(measure), self.name(&measure.column.name));
        let measures: Vec<_> = aggregate.measures.iter().map(named).collect();
        format!("SELECT {groups}, {}\nFROM {facts} GROUP BY {groups}", measures.join(", "))
    }

    fn measure(&self, measure: &Measure) -> Sql {
        let argument = match &measure.argument {
            None => "*".into(),
            Some(Expr::Column(column)) => self.name(&column.name),
            Some(expression) => self.operand(expression),
        };
        match measure.function {
            Function::Sum => format!("SUM({argument})"),
            Function::Count => format!("COUNT({argument})"),
            Function::Min => format!("MIN({argument})"),
            Function::Max => format!("MAX({argument})"),
            Function::Avg => {
                six_decimals(&format!("AVG({argument})"), measure.column.kind == ColumnType::Double)
            }
        }
    }

    fn operand(&self, expression: &Expr) -> Sql {
        match expression {
            Expr::Column(column) => match column.kind {
                ColumnType::Int | ColumnType::Bigint | ColumnType::Bool => {
                    self.widened(self.name(&column.name))
                }
                _ => self.name(&column.name),
            },
            Expr::Number(number @ Value::Decimal { scale: 0, units }) if *units <= i64::MAX.into() => {
                self.widened(self.literal(*number))
            }
            Expr::Number(number) => self.literal(*number),
            Expr::Negated(inner) => format!("(-{})", self.operand(inner)),
            Expr::Binary(left, operator, right) => {
                let (left, right) = (self.operand(left), self.operand(right));
                match operator {
                    Operator::Add => format!("({left} + {right})"),
                    Operator::Subtract => format!("({left} - {right})"),
                    Operator::Multiply => format!("({left} * {right})"),
                    Operator::Divide => {
                        six_decimals(&format!("{left} / NULLIF({right}, 0)"), expression.is_double())
                    }
                }
            }
        }
    }
}

/// Rounds half away from zero. ROUND does that for exact numbers, but takes a double to the even side.
fn six_decimals(number: &str, double: bool) -> Sql {
    match double {
        true => format!("(SIGN({number}) * FLOOR(ABS({number}) * 1000000 + 0.5) / 1000000)"),
        false => format!("ROUND({number}, 6)"),
    }
}
