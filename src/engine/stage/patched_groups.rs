//! What a group of an aggregate becomes when some of its facts go and others come, as far as that follows from those alone.

use super::groups::combined;
use crate::model::{Aggregate, Expr, Function, Measure, Value, prefix, unpack};

/// The arguments are packed rows of the aggregate: the one that is `stored`, and those that only the facts which go, and
/// which come, would give. The result is the group's row, if it keeps one. It is `None` where that depends on the facts
/// that stay.
pub fn revised(
    aggregate: &Aggregate,
    stored: Option<&[u8]>,
    gone: Option<&[u8]>,
    come: Option<&[u8]>,
) -> Option<Option<Vec<u8>>> {
    let Some(stored) = stored else { return gone.is_none().then(|| come.map(<[u8]>::to_vec)) };
    let group = 1 + aggregate.group_by.len();
    let revise = |(position, measure): (usize, &Measure)| {
        let rows = [Some(stored), gone, come];
        revised_measure(
            measure,
            rows.map(|row| unpack(row.unwrap_or_default()).nth(group + position).unwrap_or(Value::Null)),
        )
    };
    let values: Vec<_> = aggregate.measures.iter().enumerate().map(revise).collect();
    let measures = || aggregate.measures.iter().zip(&values);
    if measures().any(|(measure, value)| counts_rows(measure) && *value == Some(Value::Int(0))) {
        return Some(None);
    }
    let shows_a_fact = |(measure, value): (&Measure, &Option<Value>)| match measure.function {
        Function::Count | Function::Sum => value.is_some_and(|value| !value.is_null() && !is_zero(value)),
        _ => value.is_some_and(|value| !value.is_null()),
    };
    if come.is_none() && !measures().any(shows_a_fact) {
        return None;
    }
    let values: Vec<_> = values.into_iter().collect::<Option<_>>()?;
    Some(Some([prefix(stored, group), &Value::packed(values)].concat()))
}

fn takes_nulls(measure: &Measure) -> bool {
    matches!(&measure.argument, Some(Expr::Column(column)) if column.nullable)
}

fn counts_rows(measure: &Measure) -> bool {
    measure.function == Function::Count && !takes_nulls(measure)
}

fn is_zero(value: Value) -> bool {
    matches!(value, Value::Int(0) | Value::Decimal { units: 0, .. })
}

/// A measure of no facts is passed as NULL.
fn revised_measure(measure: &Measure, [stored, gone, come]: [Value; 3]) -> Option<Value<'static>> {
    let combine = |values: &[Value]| {
        let mut known = values.iter().filter(|value| !value.is_null());
        known.try_fold(Value::Null, |total, value| {
            combined(measure.function, measure.column.kind, total, *value)
        })
    };
    match (measure.function, gone) {
        (Function::Count, _) => {
            let [stored, gone, come] = [stored, gone, come].map(|count| count.as_int().unwrap_or(0));
            (stored >= gone).then_some(Value::Int(stored - gone + come))
        }
        (_, Value::Null) => combine(&[stored, come]),
        // A sum of nothing but NULLs is NULL.
        (Function::Sum, Value::Decimal { units, scale }) => {
            combine(&[stored, Value::Decimal { units: -units, scale }, come])
                .filter(|sum| !(is_zero(*sum) && come.is_null() && takes_nulls(measure)))
        }
        (Function::Sum, _) => None,
        // The least or the greatest value may have gone with its only fact.
        _ => combine(&[stored, come]).filter(|extreme| gone != stored || *extreme == come),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Selection, Warehouse};

    /// Each fact is its amount, which may be NULL.
    type Facts<'a> = &'a [Option<i64>];

    fn row(aggregate: &Aggregate, facts: Facts) -> Option<Vec<u8>> {
        let known = facts.iter().flatten().copied();
        let value = |measure: &Measure| match measure.function {
            Function::Count if measure.argument.is_none() => Value::count(facts.len() as u64),
            Function::Count => Value::count(known.clone().count() as u64),
            Function::Sum => known
                .clone()
                .reduce(|a, b| a + b)
                .map_or(Value::Null, |sum| Value::Decimal { units: sum.into(), scale: 0 }),
            Function::Min => known.clone().min().into(),
            _ => known.clone().max().into(),
        };
        let values = std::iter::once(Value::Int(0)).chain(aggregate.measures.iter().map(value));
        (!facts.is_empty()).then(|| Value::packed(values))
    }

    #[test]
    fn a_group_is_revised_as_all_its_facts_would_give_it_or_not_at_all() {
        let amounts = [None, Some(-1), Some(0), Some(1)];
        let mut sets = vec![Vec::new()];
        sets.extend(amounts.map(|amount| vec![amount]));
        sets.extend(amounts.iter().flat_map(|a| amounts.map(|b| vec![*a, b])));
        let all = ["count(*)", "count(amount)", "sum(amount)", "min(amount)", "max(amount)"];
        for chosen in 1..1_u32 << all.len() {
            let measures =
                (0..all.len()).filter(|at| chosen >> at & 1 == 1).map(|at| format!("m{at} = '{}'", all[at]));
            let file = format!(
                "[fact.f]\nsource = {{ path = 'f.csv' }}\ndate = 'd'\ncolumns = {{ d = 'date', amount = 'int' }}\n\
                 [aggregate.a]\nfrom = 'f'\nmeasures = {{ {} }}",
                measures.collect::<Vec<_>>().join(", ")
            );
            let warehouse = Warehouse::parse("w.toml".as_ref(), &file, &Selection::default()).unwrap();
            let aggregate = &warehouse.facts[0].aggregates[0];
            let mut answers = 0;
            for stay in &sets {
                for (gone, come) in sets.iter().flat_map(|gone| sets.iter().map(move |come| (gone, come))) {
                    let [stored, wanted] =
                        [gone, come].map(|more| row(aggregate, &[stay.as_slice(), more].concat()));
                    let [gone_row, come_row] = [gone, come].map(|facts| row(aggregate, facts));
                    let found =
                        revised(aggregate, stored.as_deref(), gone_row.as_deref(), come_row.as_deref());
                    answers += usize::from(found.is_some());
                    assert!(
                        found.is_none_or(|found| found == wanted),
                        "{file}\n{stay:?} - {gone:?} + {come:?}"
                    );
                }
            }
            assert!(3 * answers > sets.len().pow(3), "only {answers} answers for {file}");
        }
    }
}
