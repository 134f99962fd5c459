//! Turns SQL text into an expression. `sqlparser` reads the syntax, and this module accepts only what the tree can say,
//! so that no clause is silently ignored.

use std::borrow::Cow;

use sqlparser::ast::{self, BinaryOperator, UnaryOperator};
use sqlparser::dialect::GenericDialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use super::kinds::{self, Typed, kinds_of};
use super::{Builtin, Comparison, Datum, Expr, ExprError, Kind, LikePattern, Operator};
use crate::model::column_type::{MAX_PRECISION, MAX_SCALE};
use crate::model::{ColumnType, Value, advice};

/// SQL has a syntax of its own for `substr` and `trim`, so they are not listed here.
const FUNCTIONS: [(&str, Builtin); 13] = [
    ("abs", Builtin::Abs),
    ("coalesce", Builtin::Coalesce),
    ("concat", Builtin::Concat),
    ("day", Builtin::Day),
    ("length", Builtin::Length),
    ("lower", Builtin::Lower),
    ("mod", Builtin::Modulo),
    ("month", Builtin::Month),
    ("nullif", Builtin::NullIf),
    ("replace", Builtin::Replace),
    ("round", Builtin::Round),
    ("upper", Builtin::Upper),
    ("year", Builtin::Year),
];

/// How much of the language one use allows.
#[derive(Clone, Copy)]
pub struct Grammar {
    pub operations: Operations,
    /// This limits operations within operations. A chain such as `a + b + c` nests too.
    pub max_depth: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operations {
    /// Only columns, numbers that fit a column, brackets, signs and `+ - * /` are allowed.
    Arithmetic,
    All,
}

/// Gives what a name stands for and its kind, or says why there is no such thing.
type Resolve<'a, C> = &'a mut dyn FnMut(&str) -> Result<(C, Kind), String>;

/// A call such as `count(*)` or `sum(distinct a + b)`. Its name has not been checked, and its argument is only syntax.
pub struct AggregateCall {
    pub name: String,
    pub is_distinct: bool,
    /// This is `None` for `*`.
    argument: Option<ast::Expr>,
}

impl AggregateCall {
    /// Tells whether the argument is `*`.
    pub fn is_of_all_rows(&self) -> bool {
        self.argument.is_none()
    }
}

impl Grammar {
    /// Parses a whole text as one expression, and also returns the kind of its result.
    pub fn parse<C>(self, text: &str, resolve: Resolve<C>) -> Result<(Expr<C>, Kind), ExprError> {
        let sql = self.syntax(text, |parser| parser.parse_expr())?;
        let Typed { expr, kind } = Builder { grammar: self, resolve, depth: 0 }.build(&sql)?;
        Ok((expr, kind))
    }

    /// Parses a whole text as `NAME(*)` or `NAME([DISTINCT] expression)`.
    pub fn parse_aggregate(self, text: &str) -> Result<AggregateCall, ExprError> {
        self.syntax(text, |parser| {
            let name = parser.parse_identifier()?.value;
            parser.expect_token(&Token::LParen)?;
            let is_distinct = parser.parse_keyword(Keyword::DISTINCT);
            let argument = if parser.consume_token(&Token::Mul) { None } else { Some(parser.parse_expr()?) };
            parser.expect_token(&Token::RParen)?;
            Ok(AggregateCall { name, is_distinct, argument })
        })
    }

    /// Returns the expression in the call's brackets, or `None` for `*`.
    pub fn argument_of<C>(
        self,
        call: &AggregateCall,
        resolve: Resolve<C>,
    ) -> Result<Option<Expr<C>>, ExprError> {
        let Some(sql) = &call.argument else { return Ok(None) };
        Ok(Some(Builder { grammar: self, resolve, depth: 0 }.build(sql)?.expr))
    }

    /// Runs `read` on the text, and fails if anything is left after that.
    fn syntax<T>(self, text: &str, read: fn(&mut Parser) -> Result<T, ParserError>) -> Result<T, ExprError> {
        let mut parser =
            Parser::new(&GenericDialect).with_recursion_limit(self.max_depth).try_with_sql(text)?;
        let syntax = read(&mut parser)?;
        parser.expect_token(&Token::EOF)?;
        Ok(syntax)
    }

    fn refuse(self, sql: &ast::Expr) -> ExprError {
        ExprError::Invalid(match self.operations {
            Operations::Arithmetic => format!("`{sql}` is not a column, a plain number or + - * / of those"),
            Operations::All => format!("`{sql}` is nothing that flatload can compute"),
        })
    }
}

impl From<ParserError> for ExprError {
    fn from(error: ParserError) -> Self {
        Self::Invalid(error.to_string())
    }
}

struct Builder<'a, C> {
    grammar: Grammar,
    resolve: Resolve<'a, C>,
    depth: usize,
}

type Built<C> = Result<Typed<C>, ExprError>;

impl<C> Builder<'_, C> {
    fn build(&mut self, sql: &ast::Expr) -> Built<C> {
        let limit = self.grammar.max_depth;
        if self.depth == limit {
            return Err(ExprError::Invalid(format!("it nests more than the limit of {limit} operations")));
        }
        self.depth += 1;
        let built = self.arithmetic(sql);
        self.depth -= 1;
        built
    }

    /// Builds what every grammar allows, and passes anything else on if this one allows more.
    fn arithmetic(&mut self, sql: &ast::Expr) -> Built<C> {
        match sql {
            ast::Expr::Identifier(name) => self.column(&name.value),
            // A column such as `user` parses as a function without brackets.
            ast::Expr::Function(call) if call.args == ast::FunctionArguments::None => {
                self.column(&call.to_string())
            }
            ast::Expr::Value(literal) if let Some(number) = decimal(&literal.value) => {
                Ok(Typed { expr: Expr::Number(number), kind: Kind::Number })
            }
            ast::Expr::Nested(inner) | ast::Expr::UnaryOp { op: UnaryOperator::Plus, expr: inner } => {
                self.build(inner)
            }
            ast::Expr::UnaryOp { op: UnaryOperator::Minus, expr: inner } => {
                let inner = self.build(inner)?;
                if ![Kind::Number, Kind::Null].contains(&inner.kind) {
                    return Err(mismatch(sql, vec![inner.kind]));
                }
                Ok(Typed { expr: Expr::Negated(inner.expr.into()), kind: Kind::Number })
            }
            ast::Expr::BinaryOp { left, op, right } if let Some(operator) = arithmetic_operator(op) => {
                let left = self.build(left)?;
                let right = self.build(right)?;
                let kind = kinds::of_operator(operator, left.kind, right.kind)
                    .ok_or_else(|| mismatch(sql, vec![left.kind, right.kind]))?;
                Ok(Typed { expr: Expr::Binary(left.expr.into(), operator, right.expr.into()), kind })
            }
            _ if self.grammar.operations == Operations::All => self.beyond_arithmetic(sql),
            _ => Err(self.grammar.refuse(sql)),
        }
    }

    fn beyond_arithmetic(&mut self, sql: &ast::Expr) -> Built<C> {
        let grammar = self.grammar;
        let refuse = || grammar.refuse(sql);
        match sql {
            ast::Expr::Value(literal) => constant(&literal.value).ok_or_else(refuse),
            ast::Expr::TypedString(typed)
                if matches!(typed.data_type, ast::DataType::Date | ast::DataType::Timestamp(..)) =>
            {
                constant(&typed.value.value).and_then(|text| text.to_time()).ok_or_else(refuse)
            }
            ast::Expr::Case { operand, conditions, else_result, .. } => {
                self.case(sql, operand.as_deref(), conditions, else_result.as_deref())
            }
            ast::Expr::Like { negated, any: false, expr, pattern, escape_char: None } => {
                Ok(negated_if(*negated, self.like(expr, pattern)?))
            }
            ast::Expr::Function(call) => {
                let builtin = function_named(&call.name.to_string())?;
                self.call(sql, builtin, &plain_arguments(call).ok_or_else(refuse)?)
            }
            ast::Expr::UnaryOp { op: UnaryOperator::Not, expr } => self.call(sql, Builtin::Not, &[expr]),
            ast::Expr::BinaryOp { left, op, right } => {
                self.call(sql, other_operator(op).ok_or_else(refuse)?, &[left, right])
            }
            ast::Expr::IsNull(inner) => self.call(sql, Builtin::IsNull, &[inner]),
            ast::Expr::IsNotNull(inner) => Ok(negated_if(true, self.call(sql, Builtin::IsNull, &[inner])?)),
            ast::Expr::Between { expr, negated, low, high } => {
                Ok(negated_if(*negated, self.call(sql, Builtin::Between, &[expr, low, high])?))
            }
            ast::Expr::In { expr, target: ast::InTarget::List(list), negated, global: false } => {
                let operands: Vec<_> = std::iter::once(&**expr).chain(list).collect();
                Ok(negated_if(*negated, self.call(sql, Builtin::In, &operands)?))
            }
            ast::Expr::Trim { trim_where: None, trim_what: None, expr, trim_characters: None } => {
                self.call(sql, Builtin::Trim, &[expr])
            }
            ast::Expr::Substring { expr, substring_from: Some(from), substring_for, .. } => {
                let operands: Vec<_> = [&**expr, from].into_iter().chain(substring_for.as_deref()).collect();
                self.call(sql, Builtin::Substring, &operands)
            }
            _ => Err(refuse()),
        }
    }

    fn column(&mut self, name: &str) -> Built<C> {
        let (column, kind) = (self.resolve)(name).map_err(ExprError::Invalid)?;
        Ok(Typed { expr: Expr::Column(column), kind })
    }

    fn call(&mut self, sql: &ast::Expr, builtin: Builtin, operands: &[&ast::Expr]) -> Built<C> {
        let mut operands =
            operands.iter().map(|operand| self.build(operand)).collect::<Result<Vec<_>, _>>()?;
        let kind =
            kinds::of_builtin(builtin, &mut operands).ok_or_else(|| mismatch(sql, kinds_of(&operands)))?;
        Ok(Typed {
            expr: Expr::Call(builtin, operands.into_iter().map(|operand| operand.expr).collect()),
            kind,
        })
    }

    fn like(&mut self, text: &ast::Expr, pattern: &ast::Expr) -> Built<C> {
        let text = self.build(text)?;
        match self.build(pattern)?.expr {
            Expr::Constant(Datum::Text(pattern)) if text.kind == Kind::Text => {
                let pattern =
                    LikePattern::new(&pattern).map_err(|error| ExprError::Invalid(error.to_string()))?;
                Ok(Typed { expr: Expr::Like(text.expr.into(), pattern), kind: Kind::Truth })
            }
            _ => Err(ExprError::LikeNeedsText),
        }
    }

    fn case(
        &mut self,
        sql: &ast::Expr,
        subject: Option<&ast::Expr>,
        branches: &[ast::CaseWhen],
        otherwise: Option<&ast::Expr>,
    ) -> Built<C> {
        // The subject and each `when` must be of one kind, and so must the `else` and each `then`.
        let mut tests = vec![self.build_or(subject, Datum::Truth(true))?];
        let mut results = vec![self.build_or(otherwise, Datum::Null)?];
        for branch in branches {
            tests.push(self.build(&branch.condition)?);
            results.push(self.build(&branch.result)?);
        }
        kinds::unify(&mut tests).ok_or_else(|| mismatch(sql, kinds_of(&tests)))?;
        let kind = kinds::unify(&mut results).ok_or_else(|| mismatch(sql, kinds_of(&results)))?;
        let compared = tests.remove(0).expr;
        let subject = if subject.is_some() { Some(compared.into()) } else { None };
        let otherwise = results.remove(0).expr.into();
        let branches =
            tests.into_iter().zip(results).map(|(test, result)| (test.expr, result.expr)).collect();
        Ok(Typed { expr: Expr::Case { subject, branches, otherwise }, kind })
    }

    fn build_or(&mut self, sql: Option<&ast::Expr>, default: Datum<'static>) -> Built<C> {
        match sql {
            Some(sql) => self.build(sql),
            None => Ok(Typed::constant(default)),
        }
    }
}

fn negated_if<C>(is_negated: bool, condition: Typed<C>) -> Typed<C> {
    if is_negated {
        Typed { expr: Expr::Call(Builtin::Not, vec![condition.expr]), kind: Kind::Truth }
    } else {
        condition
    }
}

fn mismatch(sql: &ast::Expr, kinds: Vec<Kind>) -> ExprError {
    ExprError::Mismatch { sql: sql.to_string(), kinds }
}

/// Reads a literal number at the scale that it is written with, if a decimal column could hold it.
fn decimal(literal: &ast::Value) -> Option<Value<'static>> {
    let ast::Value::Number(digits, false) = literal else { return None };
    let decimals = digits.split_once('.').map_or(0, |(_, decimals)| decimals.len());
    let scale = u8::try_from(decimals).ok().filter(|scale| *scale <= MAX_SCALE)?;
    match Value::from_plain(digits, ColumnType::Decimal { precision: MAX_PRECISION, scale })? {
        Value::Decimal { units, scale } => Some(Value::Decimal { units, scale }),
        _ => None,
    }
}

fn constant<C>(literal: &ast::Value) -> Option<Typed<C>> {
    Some(Typed::constant(match literal {
        ast::Value::Null => Datum::Null,
        ast::Value::Boolean(truth) => Datum::Truth(*truth),
        // An exponent is refused, since it could ask for any number of digits.
        ast::Value::Number(digits, false) if !digits.contains(['e', 'E']) => {
            Datum::Number(digits.parse().ok()?)
        }
        ast::Value::SingleQuotedString(text) if text.is_empty() => Datum::Null,
        ast::Value::SingleQuotedString(text) => Datum::Text(Cow::Owned(text.clone())),
        _ => return None,
    }))
}

fn function_named(name: &str) -> Result<Builtin, ExprError> {
    if let Some((_, builtin)) = FUNCTIONS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) {
        return Ok(*builtin);
    }
    let known = FUNCTIONS.iter().map(|(known, _)| *known).chain(["substr", "trim"]);
    Err(ExprError::Invalid(format!("there is no function `{name}`; {}", advice(name, known))))
}

/// Returns `None` if the call has anything besides its arguments, such as `distinct` or `over ()`.
fn plain_arguments(call: &ast::Function) -> Option<Vec<&ast::Expr>> {
    let ast::FunctionArguments::List(list) = &call.args else { return None };
    let arguments = list.args.iter().map(|argument| match argument {
        ast::FunctionArg::Unnamed(ast::FunctionArgExpr::Expr(sql)) => Some(sql),
        _ => None,
    });
    let arguments: Vec<_> = arguments.collect::<Option<_>>()?;
    let listed: Vec<_> = arguments.iter().map(ToString::to_string).collect();
    let is_plain = call.to_string() == format!("{}({})", call.name, listed.join(", "));
    is_plain.then_some(arguments)
}

fn arithmetic_operator(operator: &BinaryOperator) -> Option<Operator> {
    match operator {
        BinaryOperator::Plus => Some(Operator::Add),
        BinaryOperator::Minus => Some(Operator::Subtract),
        BinaryOperator::Multiply => Some(Operator::Multiply),
        BinaryOperator::Divide => Some(Operator::Divide),
        _ => None,
    }
}

fn other_operator(operator: &BinaryOperator) -> Option<Builtin> {
    Some(match operator {
        BinaryOperator::Modulo => Builtin::Modulo,
        BinaryOperator::StringConcat => Builtin::Concat,
        BinaryOperator::And => Builtin::And,
        BinaryOperator::Or => Builtin::Or,
        BinaryOperator::Lt => Builtin::Compare(Comparison::Less),
        BinaryOperator::LtEq => Builtin::Compare(Comparison::LessOrEqual),
        BinaryOperator::Eq => Builtin::Compare(Comparison::Equal),
        BinaryOperator::NotEq => Builtin::Compare(Comparison::NotEqual),
        BinaryOperator::GtEq => Builtin::Compare(Comparison::GreaterOrEqual),
        BinaryOperator::Gt => Builtin::Compare(Comparison::Greater),
        _ => return None,
    })
}
