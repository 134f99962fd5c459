//! Which measures can be computed from an aggregate's rows and still equal what the facts give.

use crate::model::{Aggregate, Column, Expr, Fact, Function, Measure, Operator};

/// A measure that is written for an aggregate of `parent`, in terms of the fact. It may name the parent's measures, or
/// repeat what the fact would be asked.
pub fn read(name: &str, text: &str, parent: &Aggregate, fact: &Fact) -> Result<Measure, String> {
    let is_free = |column: &&Column| !parent.measures.iter().any(|own| own.column.name == column.name);
    let inherited = parent.measures.iter().map(|measure| &measure.column);
    let columns: Vec<_> = inherited.chain(fact.columns.iter().filter(is_free)).cloned().collect();
    let written = Measure::parse(name, text, &columns)?;
    let Some(inner) = written.argument.as_ref().and_then(|argument| measure_in(argument, parent)) else {
        return Ok(written);
    };
    let (own, of) = (&inner.column.name, parent.declared_name());
    let function = match inner.function {
        _ if !matches!(written.argument, Some(Expr::Column(_))) => {
            return Err(format!(
                "arithmetic on the measures of {of} may differ from that on the facts; do it in {of}"
            ));
        }
        Function::CountDistinct => return Err(distinct_counts(fact)),
        Function::Count => Function::Sum,
        function => function,
    };
    if written.function != function {
        let right = format!("{function:?}").to_lowercase();
        return Err(format!(
            "that would describe the rows of {of}, and not the facts; only {right}({own}) rolls `{own}` up"
        ));
    }
    Ok(Measure { column: Column { name: name.to_owned(), ..inner.column.clone() }, ..inner.clone() })
}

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

/// The same measure over the columns of `parent`.
pub fn derive(measure: &Measure, parent: &Aggregate, fact: &Fact) -> Result<Measure, String> {
    let Measure { column, function, argument } = measure;
    // Where no value is NULL, counting values is counting rows.
    let counted = |argument: &Option<Expr>| {
        argument.clone().filter(|argument| !matches!(argument, Expr::Column(Column { nullable: false, .. })))
    };
    let held = |function: Function| {
        let is_same = |own: &&Measure| match function {
            Function::Count => own.function == function && counted(&own.argument) == counted(argument),
            _ => own.function == function && own.argument == *argument,
        };
        parent.measures.iter().find(is_same).map(|own| Expr::Column(own.column.clone()))
    };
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
