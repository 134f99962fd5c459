//! Reads the formulas of a table: a column's `value`, a source's `filter`, and `checks`.

use super::fields::{ColumnSource, Fields};
use crate::error::Result;
use crate::model::document::{Scalar, Spanned};
use crate::model::expression::ExprError;
use crate::model::keys::column::{CheckKeys, Severity};
use crate::model::{Check, ColumnType, Field, Formula, Kind, Tidying, folded};

impl Fields<'_> {
    pub fn checks(&mut self, declared: &[Spanned<CheckKeys>]) -> Result<Vec<Check>> {
        let mut checks: Vec<Check> = Vec::new();
        for keys in declared {
            let rule = self.condition(&keys.rule)?;
            let name = keys.value.name.value().unwrap_or_else(|| rule.text.clone());
            if checks.iter().any(|check| check.name == name) {
                return Err(
                    keys.error(format!("there is already a check named `{name}`"), "choose another name")
                );
            }
            checks.push(Check { name, rule, rejects: keys.severity.value() != Some(Severity::Warn) });
        }
        Ok(checks)
    }

    pub fn condition(&mut self, text: &Spanned<Scalar>) -> Result<Formula> {
        let formula = self.formula(text, None)?;
        if formula.kind != Kind::Truth || formula.fields.is_empty() {
            return Err(text.error("this is no condition on a column", "write one such as \"amount >= 0\""));
        }
        Ok(formula)
    }

    /// For a column's `value`, `as_input` is the field that the column's name stands for within the formula.
    pub(super) fn formula(&mut self, text: &Spanned<Scalar>, as_input: Option<Field>) -> Result<Formula> {
        let mut resolver =
            Resolver { fields: self, as_input, as_input_position: None, last_undeclared: None };
        let formula = Formula::parse(&text.0, &mut |name| resolver.resolve(name));
        formula.map_err(|problem| text.error(problem.to_string(), resolver.help(&problem)))
    }
}

/// Finds the field for each name in one formula, and adds the fields that only the formula needs.
struct Resolver<'f, 'a> {
    fields: &'f mut Fields<'a>,
    as_input: Option<Field>,
    /// The field `as_input` is only added once the formula names it, and then has this position.
    as_input_position: Option<usize>,
    last_undeclared: Option<String>,
}

impl Resolver<'_, '_> {
    fn resolve(&mut self, name: &str) -> Result<(usize, ColumnType), String> {
        let position = if let Some(field) = &self.as_input
            && folded(&field.name) == folded(name)
        {
            *self.as_input_position.get_or_insert_with(|| self.fields.push(field.clone()))
        } else {
            match self.fields.find_column(name) {
                Some(ColumnSource::Field(position)) => position,
                Some(ColumnSource::Lookup) => {
                    return Err(format!("`{name}` is a lookup, whose key is found only afterwards"));
                }
                None => self.undeclared(name),
            }
        };
        Ok((position, self.fields.list[position].kind))
    }

    /// A name that no column has is that of an input column, which is read as text.
    fn undeclared(&mut self, name: &str) -> usize {
        self.last_undeclared = Some(name.to_owned());
        let existing = self.fields.list.iter().position(|field| {
            field.kind == ColumnType::LongText && field.name == name && field.tidying == Tidying::default()
        });
        existing.unwrap_or_else(|| self.fields.push(Field::new(name, ColumnType::LongText)))
    }

    fn help(&self, problem: &ExprError) -> String {
        let names_itself_as_non_text =
            self.as_input_position.is_some_and(|position| !self.fields.list[position].kind.is_text());
        if names_itself_as_non_text && problem.involves(Kind::Text) {
            "a column's own name has its type here; to edit its text, declare another column with its `from`, \
             type = \"text\" and store = false"
                .into()
        } else if problem.involves(Kind::Null) {
            "write `is null` or `is not null`; empty text is NULL".into()
        } else if let Some(name) = &self.last_undeclared {
            format!(
                "`{name}` is no declared column, and so is text; for another type, declare it with store = false"
            )
        } else {
            "write SQL over this table's columns, with text in single quotes".into()
        }
    }
}
