//! SQL text -> a formula whose operands are known to go together.

use std::borrow::Cow;

use chrono::NaiveTime;
use regex::RegexBuilder;
use sqlparser::ast::{self, BinaryOperator, Expr, UnaryOperator};
use sqlparser::dialect::GenericDialect;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::{Datum, Formula, Function, Kind, Term};
use crate::model::{ColumnType, Value, advice};

const MAX_LENGTH: usize = 2000;
/// Of operations within operations. A chain such as `a + b + c` nests too.
const MAX_DEPTH: usize = 64;

const FUNCTIONS: [(&str, Function); 13] = [
    ("abs", Function::Abs),
    ("coalesce", Function::Coalesce),
    ("concat", Function::Concat),
    ("day", Function::Day),
    ("length", Function::Length),
    ("lower", Function::Lower),
    ("mod", Function::Modulo),
    ("month", Function::Month),
    ("nullif", Function::NullIf),
    ("replace", Function::Replace),
    ("round", Function::Round),
    ("upper", Function::Upper),
    ("year", Function::Year),
];

/// Gives the position and the type of the value that a name stands for.
type Resolve<'a> = &'a mut dyn FnMut(&str) -> Result<(usize, ColumnType), String>;
type Typed = (Term, Kind);

impl Formula {
    pub fn parse(text: &str, resolve: Resolve) -> Result<Self, String> {
        if text.chars().count() > MAX_LENGTH {
            return Err(format!("it is longer than the limit of {MAX_LENGTH} characters"));
        }
        let syntax = || {
            let mut parser =
                Parser::new(&GenericDialect).with_recursion_limit(MAX_DEPTH).try_with_sql(text)?;
            let sql = parser.parse_expr()?;
            parser.expect_token(&Token::EOF).map(|_| sql)
        };
        let mut builder = Builder { resolve, fields: Vec::new(), depth: 0 };
        let (root, kind) = builder.term(&syntax().map_err(|error| error.to_string())?)?;
        Ok(Self { text: text.trim().to_owned(), kind, fields: builder.fields, root })
    }
}

struct Builder<'a> {
    resolve: Resolve<'a>,
    fields: Vec<usize>,
    depth: usize,
}

impl Builder<'_> {
    fn term(&mut self, sql: &Expr) -> Result<Typed, String> {
        if self.depth == MAX_DEPTH {
            return Err(format!("it nests more than the limit of {MAX_DEPTH} operations"));
        }
        self.depth += 1;
        let term = self.build(sql);
        self.depth -= 1;
        term
    }

    fn build(&mut self, sql: &Expr) -> Result<Typed, String> {
        let unfit = || format!("`{sql}` is nothing that flatload can compute");
        let zero = Expr::value(ast::Value::Number("0".into(), false));
        let (function, operands, is_negated): (_, Vec<&Expr>, _) = match sql {
            Expr::Identifier(name) => return self.field(&name.value),
            Expr::Nested(inner) => return self.term(inner),
            Expr::Value(value) => return constant(&value.value).ok_or_else(unfit),
            Expr::TypedString(typed)
                if matches!(typed.data_type, ast::DataType::Date | ast::DataType::Timestamp(..)) =>
            {
                return constant(&typed.value.value).and_then(|(text, _)| as_time(&text)).ok_or_else(unfit);
            }
            Expr::Case { operand, conditions, else_result, .. } => {
                return self.case(sql, operand.as_deref(), conditions, else_result.as_deref());
            }
            Expr::Like { negated, any: false, expr, pattern, escape_char: None } => {
                return self.like(expr, pattern).map(|term| negated_if(*negated, term));
            }
            // A column such as `user` parses as a function without brackets.
            Expr::Function(call) if call.args == ast::FunctionArguments::None => {
                return self.field(&call.to_string());
            }
            Expr::Function(call) => {
                (function(&call.name.to_string())?, arguments(call).ok_or_else(unfit)?, false)
            }
            Expr::UnaryOp { op: UnaryOperator::Minus, expr } => {
                (Function::Subtract, vec![&zero, expr], false)
            }
            Expr::UnaryOp { op: UnaryOperator::Not, expr } => (Function::Not, vec![expr], false),
            Expr::BinaryOp { left, op, right } => (operator(op).ok_or_else(unfit)?, vec![left, right], false),
            Expr::IsNull(inner) => (Function::IsNull, vec![inner], false),
            Expr::IsNotNull(inner) => (Function::IsNull, vec![inner], true),
            Expr::Between { expr, negated, low, high } => {
                (Function::Between, vec![expr, low, high], *negated)
            }
            Expr::In { expr, target: ast::InTarget::List(list), negated, global: false } => {
                (Function::In, [&**expr].into_iter().chain(list).collect(), *negated)
            }
            Expr::Trim { trim_where: None, trim_what: None, expr, trim_characters: None } => {
                (Function::Trim, vec![expr], false)
            }
            Expr::Substring { expr, substring_from: Some(from), substring_for, .. } => (
                Function::Substring,
                [&**expr, from].into_iter().chain(substring_for.as_deref()).collect(),
                false,
            ),
            _ => return Err(unfit()),
        };
        let mut operands =
            operands.into_iter().map(|operand| self.term(operand)).collect::<Result<Vec<_>, _>>()?;
        let kind = result_of(function, &mut operands).ok_or_else(|| mismatch(sql, &operands))?;
        let terms = operands.into_iter().map(|(term, _)| term).collect();
        Ok(negated_if(is_negated, (Term::Call(function, terms), kind)))
    }

    fn field(&mut self, name: &str) -> Result<Typed, String> {
        let (position, kind) = (self.resolve)(name)?;
        if !self.fields.contains(&position) {
            self.fields.push(position);
        }
        Ok((Term::Field(position, kind.into()), kind.into()))
    }

    fn like(&mut self, text: &Expr, pattern: &Expr) -> Result<Typed, String> {
        let ((text, Kind::Text), (Term::Constant(Datum::Text(pattern)), _)) =
            (self.term(text)?, self.term(pattern)?)
        else {
            return Err("`like` compares text with a pattern in quotes".into());
        };
        let pattern = format!("^{}$", regex::escape(&pattern).replace('%', ".*").replace('_', "."));
        let pattern = RegexBuilder::new(&pattern).dot_matches_new_line(true).build();
        Ok((Term::Like(text.into(), pattern.map_err(|error| error.to_string())?), Kind::Truth))
    }

    fn case(
        &mut self,
        sql: &Expr,
        subject: Option<&Expr>,
        branches: &[ast::CaseWhen],
        otherwise: Option<&Expr>,
    ) -> Result<Typed, String> {
        let always = (Term::Constant(Datum::Truth(true)), Kind::Truth);
        let mut tests = vec![subject.map_or(Ok(always), |subject| self.term(subject))?];
        let mut results =
            vec![otherwise.map_or(Ok((Term::Constant(Datum::Null), Kind::Null)), |sql| self.term(sql))?];
        for branch in branches {
            tests.push(self.term(&branch.condition)?);
            results.push(self.term(&branch.result)?);
        }
        common(&mut tests).ok_or_else(|| mismatch(sql, &tests))?;
        let kind = common(&mut results).ok_or_else(|| mismatch(sql, &results))?;
        let (subject, otherwise) = (tests.remove(0).0.into(), results.remove(0).0.into());
        let branches = tests.into_iter().zip(results).map(|(test, result)| (test.0, result.0)).collect();
        Ok((Term::Case { subject, branches, otherwise }, kind))
    }
}

fn negated_if(is_negated: bool, (term, kind): Typed) -> Typed {
    (if is_negated { Term::Call(Function::Not, vec![term]) } else { term }, kind)
}

fn mismatch(sql: &Expr, operands: &[Typed]) -> String {
    let kinds: Vec<_> = operands.iter().map(|(_, kind)| kind.to_string()).collect();
    format!(
        "`{sql}` cannot be computed from {}",
        if kinds.is_empty() { "nothing".into() } else { kinds.join(" and ") }
    )
}

fn constant(value: &ast::Value) -> Option<Typed> {
    let (datum, kind) = match value {
        ast::Value::Null => (Datum::Null, Kind::Null),
        ast::Value::Boolean(truth) => (Datum::Truth(*truth), Kind::Truth),
        // An exponent could ask for any number of digits.
        ast::Value::Number(digits, false) if !digits.contains(['e', 'E']) => {
            (Datum::Number(digits.parse().ok()?), Kind::Number)
        }
        ast::Value::SingleQuotedString(text) if text.is_empty() => (Datum::Null, Kind::Null),
        ast::Value::SingleQuotedString(text) => (Datum::Text(Cow::Owned(text.clone())), Kind::Text),
        _ => return None,
    };
    Some((Term::Constant(datum), kind))
}

fn as_time(term: &Term) -> Option<Typed> {
    let Term::Constant(Datum::Text(text)) = term else { return None };
    let moment = match Value::from_plain(text, ColumnType::Timestamp) {
        Some(Value::Timestamp(moment)) => moment,
        _ => Value::iso_date(text)?.and_time(NaiveTime::MIN),
    };
    Some((Term::Constant(Datum::Time(moment.into())), Kind::Time))
}

fn function(name: &str) -> Result<Function, String> {
    let known = FUNCTIONS.iter();
    let found = known.clone().find(|(own, _)| own.eq_ignore_ascii_case(name));
    found.map(|(_, function)| *function).ok_or_else(|| {
        format!(
            "there is no function `{name}`; {}",
            advice(name, known.map(|(own, _)| *own).chain(["substr", "trim"]))
        )
    })
}

/// None if the call has anything besides, which would else be ignored.
fn arguments(call: &ast::Function) -> Option<Vec<&Expr>> {
    let ast::FunctionArguments::List(list) = &call.args else { return None };
    let arguments = list.args.iter().map(|argument| match argument {
        ast::FunctionArg::Unnamed(ast::FunctionArgExpr::Expr(sql)) => Some(sql),
        _ => None,
    });
    let arguments: Vec<_> = arguments.collect::<Option<_>>()?;
    let listed: Vec<_> = arguments.iter().map(ToString::to_string).collect();
    (call.to_string() == format!("{}({})", call.name, listed.join(", "))).then_some(arguments)
}

fn operator(operator: &BinaryOperator) -> Option<Function> {
    Some(match operator {
        BinaryOperator::Plus => Function::Add,
        BinaryOperator::Minus => Function::Subtract,
        BinaryOperator::Multiply => Function::Multiply,
        BinaryOperator::Divide => Function::Divide,
        BinaryOperator::Modulo => Function::Modulo,
        BinaryOperator::StringConcat => Function::Concat,
        BinaryOperator::And => Function::And,
        BinaryOperator::Or => Function::Or,
        BinaryOperator::Lt => Function::Compare([true, false, false]),
        BinaryOperator::LtEq => Function::Compare([true, true, false]),
        BinaryOperator::Eq => Function::Compare([false, true, false]),
        BinaryOperator::NotEq => Function::Compare([true, false, true]),
        BinaryOperator::GtEq => Function::Compare([false, true, true]),
        BinaryOperator::Gt => Function::Compare([false, false, true]),
        _ => return None,
    })
}

/// The kind that all have. Beside a date, text in quotes is one too.
fn common(operands: &mut [Typed]) -> Option<Kind> {
    if operands.iter().any(|(_, kind)| *kind == Kind::Time) {
        for operand in operands.iter_mut().filter(|(_, kind)| *kind == Kind::Text) {
            *operand = as_time(&operand.0)?;
        }
    }
    let mut kinds = operands.iter().map(|(_, kind)| *kind).filter(|kind| *kind != Kind::Null);
    let first = kinds.next().unwrap_or(Kind::Null);
    kinds.all(|kind| kind == first).then_some(first)
}

fn result_of(function: Function, operands: &mut [Typed]) -> Option<Kind> {
    use Kind::{Null, Number, Text, Time, Truth};
    let forms: &[(&[Kind], Kind)] = match function {
        // Such a comparison never holds, so its filter would drop every row and its check would pass all.
        Function::Compare(_) | Function::Between | Function::In
            if operands.iter().any(|(_, kind)| *kind == Null) =>
        {
            &[]
        }
        Function::Compare(_) | Function::Between | Function::In => return common(operands).map(|_| Truth),
        Function::Coalesce if !operands.is_empty() => return common(operands),
        Function::NullIf if operands.len() == 2 => return common(operands),
        Function::Coalesce | Function::NullIf => &[],
        Function::IsNull => return Some(Truth),
        Function::Concat => return Some(Text),
        Function::Add => &[(&[Number, Number], Number), (&[Time, Number], Time)],
        Function::Subtract => {
            &[(&[Number, Number], Number), (&[Time, Number], Time), (&[Time, Time], Number)]
        }
        Function::Multiply | Function::Divide | Function::Modulo => &[(&[Number, Number], Number)],
        Function::And | Function::Or => &[(&[Truth, Truth], Truth)],
        Function::Not => &[(&[Truth], Truth)],
        Function::Abs => &[(&[Number], Number)],
        Function::Round => &[(&[Number], Number), (&[Number, Number], Number)],
        Function::Upper | Function::Lower | Function::Trim => &[(&[Text], Text)],
        Function::Length => &[(&[Text], Number)],
        Function::Substring => &[(&[Text, Number], Text), (&[Text, Number, Number], Text)],
        Function::Replace => &[(&[Text, Text, Text], Text)],
        Function::Year | Function::Month | Function::Day => &[(&[Time], Number)],
    };
    let fits = |kinds: &[Kind]| {
        kinds.len() == operands.len()
            && kinds.iter().zip(&*operands).all(|(kind, (_, own))| own == kind || *own == Null)
    };
    forms.iter().find(|(kinds, _)| fits(kinds)).map(|(_, result)| *result)
}
