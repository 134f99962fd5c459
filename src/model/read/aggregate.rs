//! Reads `[aggregate.TABLE]`.

use super::groups::{Basis, Group};
use super::names::{Names, internal_table_name};
use super::{retention, rolling};
use crate::error::Result;
use crate::model::document::{Table, advice};
use crate::model::keys::table::AggregateKeys;
use crate::model::{
    Aggregate, AggregateView, Derivation, Dimension, Fact, Function, Measure, OWN_PREFIX, Period,
};

/// Adds each aggregate to its fact, after the one that it is built on.
pub fn read_all(declared: &[AggregateKeys], dimensions: &[Dimension], facts: &mut [Fact]) -> Result<()> {
    let fact_names = facts.iter().map(|fact| fact.name.as_str());
    let known: Vec<_> = fact_names.chain(declared.iter().map(|keys| keys.node().key())).collect();
    for keys in declared {
        let name = keys.from.as_str();
        if !known.contains(&name) {
            let help = advice(name, known.iter().copied());
            return Err(keys.from.error(format!("there is no fact or aggregate `{name}`"), help));
        }
    }
    let mut waiting: Vec<_> = declared.iter().collect();
    while let Some(first) = waiting.first() {
        let ready =
            waiting.iter().enumerate().find_map(|(at, keys)| Some((at, fact_behind(&keys.from, facts)?)));
        let Some((at, fact)) = ready else {
            let problem = "these aggregates are built on each other in a circle";
            return Err(first.from.error(problem, "build one of them on a fact"));
        };
        let keys = waiting.remove(at);
        let fact = &mut facts[fact];
        let aggregate = read(keys, Basis { dimensions, fact, parent: aggregate_named(&keys.from, fact) })?;
        if aggregate.is_staged() {
            fact.aggregates.push(aggregate);
        } else {
            fact.rollups.push(aggregate);
        }
    }
    Ok(())
}

/// Returns the position of the fact that has this name, or that already has an aggregate of this name.
fn fact_behind(name: &str, facts: &[Fact]) -> Option<usize> {
    facts.iter().position(|fact| fact.name == name || aggregate_named(name, fact).is_some())
}

fn aggregate_named<'a>(name: &str, fact: &'a Fact) -> Option<&'a Aggregate> {
    fact.summaries().find(|aggregate| aggregate.declared_name() == name)
}

fn read(keys: &AggregateKeys, basis: Basis) -> Result<Aggregate> {
    let Basis { fact, parent, .. } = basis;
    let name = keys.node().key();
    let period = period(keys, parent)?;
    let mut names = Names::new("column");
    names.reserve(&fact.date_column().name);
    let groups = basis.groups(keys, &mut names)?;
    let needs_view = groups.iter().any(|group| group.stored_key.is_some());
    let mut aggregate = Aggregate {
        name: name.to_owned(),
        period,
        partition: parent.map_or(fact.partition, |parent| parent.partition).max(period),
        group_by: Vec::new(),
        attributes: Vec::new(),
        measures: measures(keys, basis, &mut names, needs_view)?,
        parent: None,
        view: None,
        retention: retention::read(&keys.retention, name)?,
    };
    for Group { column, attribute, stored_key } in &groups {
        let stored = stored_key.as_ref().unwrap_or(column);
        if !aggregate.group_by.contains(stored) {
            aggregate.group_by.push(stored.clone());
        }
        if stored_key.is_none() {
            aggregate.attributes.extend(attribute.clone());
        }
    }
    if needs_view {
        put_behind_view(keys, &mut aggregate, groups, fact)?;
    }
    if let Some(parent) = parent {
        let mut attributes = aggregate.attributes.clone();
        attributes.retain(|attribute| !parent.attributes.contains(attribute));
        let measures = rolled_up(keys, &aggregate.measures, parent, fact)?;
        aggregate.parent = Some(Derivation { table: parent.name.clone(), attributes, measures });
    }
    Ok(aggregate)
}

fn period(keys: &AggregateKeys, parent: Option<&Aggregate>) -> Result<Period> {
    let period = keys.period.value().unwrap_or(Period::Day);
    if let Some(parent) = parent
        && !parent.period.nests_in(period)
    {
        let problem = format!(
            "{} is by {}, and a {} is not made of whole ones",
            parent.declared_name(),
            parent.period.name(),
            period.name()
        );
        let help = "set another `period`, or build on a daily aggregate";
        return Err(keys.period.node().unwrap_or(keys.node()).key_error(problem, help));
    }
    Ok(period)
}

fn measures(keys: &AggregateKeys, basis: Basis, names: &mut Names, needs_view: bool) -> Result<Vec<Measure>> {
    let Basis { fact, parent, .. } = basis;
    let mut measures = Vec::new();
    for text in keys.measures.iter() {
        let name = text.name();
        names.add_key(&text.node)?;
        let measure = match parent {
            Some(parent) => rolling::read(name, text, parent, fact),
            None => Measure::parse(name, text, &fact.columns),
        };
        let measure =
            measure.map_err(|help| text.error(format!("the measure `{name}` is not valid"), help))?;
        let cannot_roll_up =
            |help: &str| text.error(format!("the measure `{name}` cannot be rolled up"), help);
        if let Some(parent) = parent {
            rolling::derive(&measure, parent, fact).map_err(|help| cannot_roll_up(&help))?;
        }
        if needs_view && measure.function == Function::CountDistinct {
            return Err(cannot_roll_up(
                "a type 1 or 3 attribute is served by a view that adds up each member's rows, and distinct counts do \
                 not add up; make the attribute type 2",
            ));
        }
        measures.push(measure);
    }
    if measures.is_empty() {
        return Err(keys.measures.key_error("there are no measures", "add one, such as rows = \"count(*)\""));
    }
    Ok(measures)
}

/// Rewrites measures of the fact as measures over the columns of the aggregate `from`.
fn rolled_up(
    keys: &AggregateKeys,
    measures: &[Measure],
    from: &Aggregate,
    fact: &Fact,
) -> Result<Vec<Measure>> {
    let derived: Result<_, _> = measures.iter().map(|measure| rolling::derive(measure, from, fact)).collect();
    derived.map_err(|help| keys.node().key_error("this cannot be rolled up", help))
}

/// Gives the declared name to a view, and an internal name to the table that the view groups again.
fn put_behind_view(
    keys: &AggregateKeys,
    aggregate: &mut Aggregate,
    groups: Vec<Group>,
    fact: &Fact,
) -> Result<()> {
    let declared = aggregate.measures.clone();
    // The view computes an average from a sum and a count, so the table must hold both.
    for (number, measure) in (1..).zip(&declared) {
        if measure.function == Function::Avg {
            let sum = format!("{OWN_PREFIX}sum_{number}");
            let count = format!("{OWN_PREFIX}count_{number}");
            aggregate.measures.extend(measure.parts(&sum, &count));
        }
    }
    let table = internal_table_name("by_key_", &aggregate.name);
    let name = std::mem::replace(&mut aggregate.name, table.clone());
    let joined_in_view = groups.iter().filter(|group| group.stored_key.is_some());
    let derivation = Derivation {
        table,
        attributes: joined_in_view.filter_map(|group| group.attribute.clone()).collect(),
        measures: rolled_up(keys, &declared, aggregate, fact)?,
    };
    let group_by = groups.into_iter().map(|group| group.column).collect();
    aggregate.view = Some(AggregateView { name, group_by, derivation });
    Ok(())
}
