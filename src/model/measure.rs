//! An aggregate's measures: a function of arithmetic over fact columns, and the type of its result.

use super::column_type::{MAX_PRECISION, MAX_SCALE};
use super::document::advice;
use super::expression::{AggregateCall, Grammar, Operations};
use super::{Column, ColumnType, Expr, Kind, Operator, Value};

const MAX_LENGTH: usize = 1000;
/// A server recurses once for each operator, and MariaDB 10.11 crashes on a sum of 450 decimals.
const MAX_OPERATORS: usize = 100;
/// This limits brackets within brackets, and counts those of the function too.
const MAX_BRACKETS: usize = 32;
/// Rounding a double names its operand twice, so the SQL doubles in length with each division.
const MAX_DIVISIONS: usize = 8;
/// The dialects can render only arithmetic. The depth is enough for all that the limits above let through.
const GRAMMAR: Grammar =
    Grammar { operations: Operations::Arithmetic, max_depth: MAX_OPERATORS + MAX_BRACKETS + 1 };
const QUOTIENT_SCALE: u8 = 6;
const FORM: &str = "write sum, count, min, max or avg of an expression, such as sum(quantity * price)";

#[derive(Clone, Debug)]
pub struct Measure {
    pub column: Column,
    pub function: Function,
    /// This is `None` in `count(*)`. It has only columns, numbers, signs and the four operators.
    pub argument: Option<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    Sum,
    Count,
    Min,
    Max,
    Avg,
    CountDistinct,
    /// This is an average that is computed from partial sums and counts. The argument is the sum divided by the count.
    Ratio,
}

impl Measure {
    /// Makes the measure `name` from a text such as `sum(a * b)` over these columns. An error says what to change.
    pub fn parse(name: &str, text: &str, columns: &[Column]) -> Result<Self, String> {
        check_size(text)?;
        let call = GRAMMAR.parse_aggregate(text).map_err(|error| format!("{error}; {FORM}"))?;
        let function = function_of(&call)?;
        let argument = GRAMMAR.argument_of(&call, &mut |name| resolve(name, columns));
        let argument = argument.map_err(|error| error.to_string())?;
        let column = result_column(name, function, argument.as_ref())?;
        Ok(Self { column, function, argument })
    }

    /// Returns the sum and the count that an average is made of, under the given names.
    pub fn parts(&self, sum: &str, count: &str) -> [Self; 2] {
        let scale = self.argument.as_ref().and_then(|argument| argument.scale().ok().flatten());
        let part = |column, function| Self { column, function, argument: self.argument.clone() };
        [
            part(Column::nullable(sum, scale.map_or(ColumnType::Double, widest)), Function::Sum),
            part(Column::new(count, ColumnType::Bigint), Function::Count),
        ]
    }
}

fn check_size(text: &str) -> Result<(), String> {
    let mut open_brackets = 0_usize;
    let mut deepest = 0;
    for letter in text.chars() {
        match letter {
            '(' => open_brackets += 1,
            ')' => open_brackets = open_brackets.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(open_brackets);
    }
    let sizes = [
        (text.chars().count(), MAX_LENGTH, "characters"),
        (deepest, MAX_BRACKETS, "levels of brackets"),
        (text.matches(['+', '-', '*', '/']).count(), MAX_OPERATORS, "operators"),
        (text.matches('/').count(), MAX_DIVISIONS, "divisions"),
    ];
    match sizes.into_iter().find(|(size, limit, _)| size > limit) {
        Some((size, limit, unit)) => Err(format!("it has {size} {unit}, more than the limit of {limit}")),
        None => Ok(()),
    }
}

fn function_of(call: &AggregateCall) -> Result<Function, String> {
    match call.name.to_lowercase().as_str() {
        "count" if call.is_distinct && !call.is_of_all_rows() => Ok(Function::CountDistinct),
        _ if call.is_distinct => Err("only count takes `distinct`, as in count(distinct customer_sk)".into()),
        "sum" => Ok(Function::Sum),
        "count" => Ok(Function::Count),
        "min" => Ok(Function::Min),
        "max" => Ok(Function::Max),
        "avg" => Ok(Function::Avg),
        _ => Err(FORM.into()),
    }
}

fn resolve(name: &str, columns: &[Column]) -> Result<(Column, Kind), String> {
    let Some(column) = columns.iter().find(|column| column.name.to_lowercase() == name.to_lowercase()) else {
        let names = columns.iter().map(|column| column.name.as_str());
        return Err(format!("there is no column `{name}`; {}", advice(name, names)));
    };
    // The server holds a bool as 0 or 1, so it can be added up.
    let kind = if column.kind == ColumnType::Bool { Kind::Number } else { column.kind.into() };
    Ok((column.clone(), kind))
}

fn result_column(name: &str, function: Function, argument: Option<&Expr>) -> Result<Column, String> {
    let is_count = matches!(function, Function::Count | Function::CountDistinct);
    let scale = match argument {
        // A bare column of any type can be counted, and has a lowest and a highest value.
        None | Some(Expr::Column(_)) if is_count => None,
        Some(Expr::Column(column)) if matches!(function, Function::Min | Function::Max) => {
            return Ok(Column::nullable(name, column.kind));
        }
        None => return Err("only count takes `*`".into()),
        Some(argument) => argument.scale()?,
    };
    Ok(match scale {
        _ if is_count => Column::new(name, ColumnType::Bigint),
        None => Column::nullable(name, ColumnType::Double),
        Some(_) if function == Function::Avg => Column::nullable(name, widest(QUOTIENT_SCALE)),
        Some(scale) => Column::nullable(name, widest(scale)),
    })
}

fn widest(scale: u8) -> ColumnType {
    ColumnType::Decimal { precision: MAX_PRECISION, scale }
}

impl Expr {
    /// Returns the number of decimals of an exact result, or `None` for a double.
    fn scale(&self) -> Result<Option<u8>, String> {
        let scale = match self {
            Self::Column(column) => match column.kind {
                ColumnType::Int | ColumnType::Bigint | ColumnType::Bool => Some(0),
                ColumnType::Decimal { scale, .. } => Some(scale),
                ColumnType::Double => None,
                other => return Err(format!("`{}` is a {other}, and arithmetic needs numbers", column.name)),
            },
            Self::Number(Value::Decimal { scale, .. }) => Some(*scale),
            Self::Number(_) => Some(0),
            Self::Negated(inner) => inner.scale()?,
            Self::Binary(left, operator, right) => {
                left.scale()?.zip(right.scale()?).map(|(a, b)| match operator {
                    Operator::Add | Operator::Subtract => a.max(b),
                    Operator::Multiply => a + b,
                    Operator::Divide => QUOTIENT_SCALE,
                })
            }
            Self::Constant(_) | Self::Call(..) | Self::Like(..) | Self::Case { .. } => {
                return Err("a measure is arithmetic on columns and plain numbers".into());
            }
        };
        if scale.is_some_and(|scale| scale > MAX_SCALE) {
            return Err(format!("the result would have more than {MAX_SCALE} decimals"));
        }
        Ok(scale)
    }

    pub fn is_double(&self) -> bool {
        self.scale() == Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn result_type(text: &str) -> Result<String, String> {
        let columns = [
            ("n", "int"),
            ("price", "decimal(9,2)"),
            ("w", "double"),
            ("user", "varchar(5)"),
            ("paid", "bool"),
        ]
        .map(|(name, kind)| Column::new(name, kind.parse().unwrap()));
        Measure::parse("m", text, &columns).map(|measure| measure.column.kind.to_string())
    }

    #[test]
    fn results_keep_the_scale_of_their_expression() {
        for (text, expected) in [
            ("count(*)", "bigint"),
            ("COUNT(user)", "bigint"),
            ("count(distinct user)", "bigint"),
            ("sum(n)", "decimal(38,0)"),
            ("sum(-n * price * 1.19)", "decimal(38,4)"),
            ("min(price + 0.001)", "decimal(38,3)"),
            ("max(price / n)", "decimal(38,6)"),
            ("avg(n)", "decimal(38,6)"),
            ("sum(w * n)", "double"),
            ("sum(+paid * price)", "decimal(38,2)"),
            (&format!("sum({}{}n{})", "(".repeat(31), "n+".repeat(100), ")".repeat(31)), "decimal(38,0)"),
            ("max(\"user\")", "varchar(5)"),
        ] {
            assert_eq!(result_type(text).as_deref(), Ok(expected), "{text}");
        }
    }

    #[test]
    fn anything_else_is_refused() {
        let deep = format!("sum({}n{})", "(".repeat(400), ")".repeat(400));
        for text in [
            "n",
            "sum(*)",
            "sum(user)",
            "sum(n) + 1",
            "sum(n) filter (where n > 1)",
            "sum(distinct n)",
            "count(distinct *)",
            "sum(sleep(1))",
            "sum(abs(n))",
            "sum(n % 2)",
            "sum(null)",
            "sum(case when n > 0 then n end)",
            "count(user * 2)",
            "sum(n); drop table t",
            "median(n)",
            "sum(prize)",
            &deep,
        ] {
            assert!(result_type(text).is_err(), "{text}");
        }
    }
}
