//! Which measures can be computed from an aggregate's rows and still equal what the facts give.

use crate::model::{Aggregate, Column, Expr, Fact, Function, Measure, Operator};

/// Reads a measure of an aggregate that is built on `parent`, and returns it in terms of the fact's columns. The text
/// may name one of the parent's measures, or be written as it would be for the fact.
pub fn read(name: &str, text: &str, parent: &Aggregate, fact: &Fact) -> Result<Measure, String> {
    let is_free =
        |column: &&Column| !parent.measures.iter().any(|measure| measure.column.name == column.name);
    let inherited = parent.measures.iter().map(|measure| &measure.column);
    let columns: Vec<_> = inherited.chain(fact.columns.iter().filter(is_free)).cloned().collect();
    let written = Measure::parse(name, text, &columns)?;
    let Some(inner) = written.argument.as_ref().and_then(|argument| measure_in(argument, parent)) else {
        return Ok(written);
    };
    let inner_name = &inner.column.name;
    let of = parent.declared_name();
    if !matches!(written.argument, Some(Expr::Column(_))) {
        return Err(format!(
            "arithmetic on the measures of {of} may differ from that on the facts; do it in {of}"
        ));
    }
    let function = match inner.function {
        Function::CountDistinct => return Err(distinct_counts(fact)),
        Function::Count => Function::Sum,
        function => function,
    };
    if written.function != function {
        let right = format!("{function:?}").to_lowercase();
        return Err(format!(
            "that would describe the rows of {of}, and not the facts; only {right}({inner_name}) rolls `{inner_name}` up"
        ));
    }
    Ok(Measure { column: Column { name: name.to_owned(), ..inner.column.clone() }, ..inner.clone() })
}

/// Finds the first of the parent's measures that the expression names.
fn measure_in<'a>(expression: &Expr, parent: &'a Aggregate) -> Option<&'a Measure> {
    match expression {
        Expr::Column(column) => parent.measures.iter().find(|measure| measure.column.name == column.name),
        Expr::Negated(inner) => measure_in(inner, parent),
        Expr::Binary(left, _, right) => measure_in(left, parent).or_else(|| measure_in(right, parent)),
        _ => None,
    }
}

fn distinct_counts(fact: &Fact) -> String {
    format!(
        "distinct counts do not add up, as one value may be in several groups; count them from {}",
        fact.name
    )
}

/// Rewrites a measure of the fact as one over the columns of `parent`. An error says why that cannot be done.
pub fn derive(measure: &Measure, parent: &Aggregate, fact: &Fact) -> Result<Measure, String> {
    let Measure { column, function, argument } = measure;
    // Where no value is NULL, counting values is counting rows.
    let counted = |argument: &Option<Expr>| {
        argument.clone().filter(|argument| !matches!(argument, Expr::Column(Column { nullable: false, .. })))
    };
    // This finds the parent's column that holds the function of the same argument.
    let held = |function: Function| {
        let is_same = |held: &&Measure| match function {
            Function::Count => held.function == function && counted(&held.argument) == counted(argument),
            _ => held.function == function && held.argument == *argument,
        };
        parent.measures.iter().find(is_same).map(|held| Expr::Column(held.column.clone()))
    };
    // An argument that the parent is grouped by still has each of its values there.
    let group = argument.clone().filter(|argument| {
        let is_attribute = |name: &String| parent.attributes.iter().any(|attribute| attribute.name == *name);
        matches!(argument, Expr::Column(column) if parent.group_by.contains(column) && !is_attribute(&column.name))
    });
    let of = parent.declared_name();
    let lacking = || format!("{of} has no such measure to roll up; add it there");
    let (function, argument) = match function {
        Function::Sum | Function::Count => (Function::Sum, held(*function).ok_or_else(lacking)?),
        Function::Min | Function::Max => (*function, held(*function).or(group).ok_or_else(lacking)?),
        Function::CountDistinct => (*function, group.ok_or_else(|| distinct_counts(fact))?),
        Function::Avg | Function::Ratio => {
            let (sum, count) = held(Function::Sum).zip(held(Function::Count)).ok_or_else(|| {
                format!(
                    "an average of averages is wrong; give {of} the sum and the count of the same expression"
                )
            })?;
            (Function::Ratio, Expr::Binary(sum.into(), Operator::Divide, count.into()))
        }
    };
    Ok(Measure { column: column.clone(), function, argument: Some(argument) })
}
