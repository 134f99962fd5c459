//! The query behind an aggregate, with the same arithmetic on every server.

use chrono::NaiveDate;

use super::{Dialect, End, Filter, Sql, Table};
use crate::model::{
    Aggregate, Column, ColumnType, DateRange, Days, Expr, Function, Measure, Operator, Value, Versions,
};

/// The factor that gives a quotient many decimals. A view is read under its reader's settings, by which MySQL gives a
/// quotient only four more decimals than its dividend has.
const MANY_DECIMALS: &str = "1.00000000000000000000";

/// An aggregate's query of a published table. Its columns are the day, the groups and the measures.
pub struct Grouping<'a> {
    pub from: &'a str,
    pub date: Column,
    /// The days to read. None stands for all days.
    pub days: Option<DateRange>,
    /// Whether the days form one period. All of its rows then get the period's first day.
    pub is_one_period: bool,
    pub group_by: &'a [Column],
    pub joins: Vec<AttributeJoin<'a>>,
    pub measures: &'a [Measure],
}

/// The groups that come from the dimension behind one lookup column.
pub struct AttributeJoin<'a> {
    pub lookup: &'a str,
    pub dimension: &'a str,
    pub key: &'a str,
    pub attributes: Vec<&'a str>,
    /// No row points at a version that ended before this day.
    pub ending_from: Option<(&'a Versions, NaiveDate)>,
}

impl AttributeJoin<'_> {
    /// Merges the joins into one for each lookup, which has all of that lookup's attributes.
    pub fn merged(joins: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut merged = Vec::<Self>::new();
        for join in joins {
            match merged.iter_mut().find(|other| other.lookup == join.lookup) {
                Some(other) => other.attributes.extend(join.attributes),
                None => merged.push(join),
            }
        }
        merged
    }
}

impl dyn Dialect + '_ {
    /// Fills `into`, whose columns are the day, the groups and the measures, from the facts in `from`.
    pub fn aggregate(&self, aggregate: &Aggregate, date: &Column, from: &str, into: &Table) -> Sql {
        self.aggregate_rows(aggregate, date, &self.table(from), into)
    }

    /// The same for any `facts` that can stand after FROM.
    pub fn aggregate_rows(&self, aggregate: &Aggregate, date: &Column, facts: &str, into: &Table) -> Sql {
        let stage = self.table(&into.name);
        let columns = self.names(into.column_names());
        let groups = self.grouped(aggregate, self.day_of(date), facts);
        format!("{} {stage} ({columns})\n{groups}", self.insert_into_stage())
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
        let table = self.table(&into.name);
        let columns = self.names(into.column_names());
        let facts = self.table(fact) + &self.clause(&[Filter::On(date, days)]);
        format!("INSERT INTO {table} ({columns})\n{}", self.grouped(aggregate, self.day_of(date), &facts))
    }

    /// The query of a materialized view. The server tracks partitions only if it groups by their key itself.
    pub fn view_query(&self, aggregate: &Aggregate, date: &Column, fact: &str) -> Sql {
        self.grouped(aggregate, self.name(&date.name), &self.table(fact))
    }

    /// `facts` is all that stands between FROM and GROUP BY.
    fn grouped(&self, aggregate: &Aggregate, day: Sql, facts: &str) -> Sql {
        let groups = aggregate.group_by.iter().map(|column| self.name(&column.name));
        let groups = std::iter::once(day).chain(groups).collect::<Vec<_>>().join(", ");
        let named =
            |measure: &Measure| format!("{} AS {}", self.measure(measure), self.name(&measure.column.name));
        let measures: Vec<_> = aggregate.measures.iter().map(named).collect();
        format!("SELECT {groups}, {}\nFROM {facts} GROUP BY {groups}", measures.join(", "))
    }

    pub fn roll_up(&self, grouping: &Grouping, into: &Table) -> Sql {
        let table = self.table(&into.name);
        let columns = self.names(into.column_names());
        format!("INSERT INTO {table} ({columns})\n{}", self.grouping(grouping))
    }

    pub fn grouping(&self, grouping: &Grouping) -> Sql {
        let Grouping { from, date, days, is_one_period, group_by, joins, measures } = grouping;
        // Under names of flatload's own, no column of a dimension can clash with one of the table's.
        let alias = |name: &str| {
            let position = group_by.iter().position(|column| column.name == name).unwrap_or_default();
            self.name(&format!("flatload_group_{}", position + 1))
        };
        let mut source = self.table(from);
        for (number, AttributeJoin { lookup, dimension, key, attributes, ending_from }) in (1..).zip(joins) {
            let list: Sql =
                attributes.iter().map(|name| format!(", {} AS {}", self.name(name), alias(name))).collect();
            let recent = ending_from.map(|(versions, day)| Filter::Ends(versions, End::From(day)));
            // DISTINCT has the versions read once. Otherwise each row would probe every partition of them.
            source += &format!(
                "\nLEFT JOIN (SELECT {}{} AS {joined_key}{list} FROM {}{}) d{number} ON {joined_key} = {}",
                if recent.is_some() { "DISTINCT " } else { "" },
                self.name(key),
                self.table(dimension),
                self.clause(recent.as_slice()),
                self.name(lookup),
                joined_key = self.name(&format!("flatload_key_{number}")),
            );
        }
        source += &days.map_or(Sql::new(), |days| self.clause(&[Filter::On(date, &days.into())]));
        let is_joined = |name: &str| joins.iter().any(|join| join.attributes.contains(&name));
        let groups = group_by
            .iter()
            .map(|Column { name, .. }| if is_joined(name) { alias(name) } else { self.name(name) });
        let first_day = match days {
            Some(days) if *is_one_period => {
                Some(self.literal(Value::Date(days.start).stored_as(date.kind.of_day())))
            }
            _ => None,
        };
        let day = match &first_day {
            Some(first_day) => first_day.clone(),
            // A view reads an aggregate's own days, and a function of them would keep its readers from pruning.
            None if days.is_none() && date.kind != ColumnType::Timestamp => self.name(&date.name),
            None => self.day_of(date),
        };
        let values = std::iter::once(day).chain(groups).collect::<Vec<_>>();
        let keys = values[usize::from(first_day.is_some())..].join(", ");
        let names =
            std::iter::once(date).chain(*group_by).chain(measures.iter().map(|measure| &measure.column));
        let values = values.into_iter().chain(measures.iter().map(|measure| self.measure(measure)));
        let list: Vec<_> = values
            .zip(names)
            .map(|(value, column)| format!("{value} AS {}", self.name(&column.name)))
            .collect();
        let ending = if keys.is_empty() { "HAVING COUNT(*) > 0".into() } else { format!("GROUP BY {keys}") };
        format!("SELECT {}\nFROM {source} {ending}", list.join(", "))
    }

    fn measure(&self, measure: &Measure) -> Sql {
        let is_double = measure.column.kind == ColumnType::Double;
        let argument = match &measure.argument {
            Some(Expr::Binary(sum, _, count)) if measure.function == Function::Ratio => {
                format!(
                    "SUM({}) * {MANY_DECIMALS} / NULLIF(SUM({}), 0)",
                    self.operand(sum),
                    self.operand(count)
                )
            }
            None => "*".into(),
            // Only a count takes a column that the server cannot compare.
            Some(Expr::Column(column)) if !self.can_compare(column.kind) => {
                format!("CASE WHEN {} IS NOT NULL THEN 1 END", self.name(&column.name))
            }
            Some(Expr::Column(column)) => self.name(&column.name),
            Some(expression) => self.operand(expression),
        };
        match measure.function {
            Function::Sum => format!("SUM({argument})"),
            Function::Count => format!("COUNT({argument})"),
            Function::Min => format!("MIN({argument})"),
            Function::Max => format!("MAX({argument})"),
            Function::Avg => six_decimals(&format!("AVG({argument})"), is_double),
            Function::CountDistinct => format!("COUNT(DISTINCT {argument})"),
            Function::Ratio => six_decimals(&argument, is_double),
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
            Expr::Constant(_) | Expr::Call(..) | Expr::Like(..) | Expr::Case { .. } => {
                unreachable!("the grammar of measures allows only arithmetic")
            }
        }
    }
}

/// Rounds half away from zero. ROUND does that for exact numbers, but takes a double to the even side.
fn six_decimals(number: &str, is_double: bool) -> Sql {
    if is_double {
        format!("(SIGN({number}) * FLOOR(ABS({number}) * 1000000 + 0.5) / 1000000)")
    } else {
        format!("ROUND({number}, 6)")
    }
}
