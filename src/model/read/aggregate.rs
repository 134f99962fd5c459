//! `[aggregate.TABLE]`.

use super::names::{Names, position_of};
use super::{retention, rolling};
use crate::error::Result;
use crate::model::document::{Node, Section, advice};
use crate::model::keys::table::AGGREGATE;
use crate::model::{
    Aggregate, AggregateView, Attribute, Column, ColumnType, Derivation, Dimension, Fact, Function, Measure,
    OWN_PREFIX, Period, Treatment,
};

/// Adds each aggregate to its fact, after the one that it is built on.
pub fn read_all(nodes: &[Node], dimensions: &[Dimension], facts: &mut [Fact]) -> Result<()> {
    let mut waiting = Vec::new();
    for node in nodes {
        let section = node.table(&AGGREGATE)?;
        let from = section.need("from", "\"fact_sales\"")?.clone();
        let (name, known) = (from.text()?, facts.iter().map(|fact| fact.name.as_str()));
        let known = known.chain(nodes.iter().map(|node| node.key));
        if !known.clone().any(|known| known == name) {
            return Err(from.error(format!("there is no fact or aggregate `{name}`"), advice(&name, known)));
        }
        waiting.push((section, from, name));
    }
    while let Some((_, first, _)) = waiting.first() {
        let has = |fact: &Fact, name: &str| fact.name == name || parent_in(fact, name).is_some();
        let ready = waiting.iter().enumerate().find_map(|(position, (_, _, name))| {
            Some((position, facts.iter().position(|fact| has(fact, name))?))
        });
        let (position, fact) = ready.ok_or_else(|| {
            first.error("these aggregates are built on each other in a circle", "build one of them on a fact")
        })?;
        let ((section, _, from), fact) = (waiting.remove(position), &mut facts[fact]);
        let aggregate =
            Reading { section: &section, dimensions, fact, parent: parent_in(fact, &from) }.read()?;
        if aggregate.is_staged() { &mut fact.aggregates } else { &mut fact.rollups }.push(aggregate);
    }
    Ok(())
}

fn parent_in<'a>(fact: &'a Fact, name: &str) -> Option<&'a Aggregate> {
    fact.summaries().find(|aggregate| aggregate.declared_name() == name)
}

#[derive(Clone, Copy)]
struct Reading<'a> {
    section: &'a Section<'a>,
    dimensions: &'a [Dimension],
    fact: &'a Fact,
    parent: Option<&'a Aggregate>,
}

struct Group {
    column: Column,
    attribute: Option<Attribute>,
    /// For an attribute that is overwritten, the lookup column that is stored in its place.
    key: Option<Column>,
}

impl Reading<'_> {
    fn read(self) -> Result<Aggregate> {
        let Self { section, fact, parent, .. } = self;
        let (mut names, period) = (Names::new("column"), self.period()?);
        names.reserve(&fact.date_column().name);
        let groups = self.groups(&mut names)?;
        let mut aggregate = Aggregate {
            name: section.node.key.to_owned(),
            period,
            partition: parent.map_or(fact.partition, |parent| parent.partition).max(period),
            group_by: Vec::new(),
            attributes: Vec::new(),
            measures: Vec::new(),
            parent: None,
            view: None,
            retention: retention::read(section)?,
        };
        for Group { column, attribute, key } in &groups {
            let stored = key.as_ref().unwrap_or(column);
            if !aggregate.group_by.contains(stored) {
                aggregate.group_by.push(stored.clone());
            }
            aggregate.attributes.extend(attribute.clone().filter(|_| key.is_none()));
        }
        let needs_view = groups.iter().any(|group| group.key.is_some());
        let measures = self.measures(&mut names, needs_view)?;
        aggregate.measures = measures.clone();
        if needs_view {
            self.put_behind_view(&mut aggregate, groups, &measures)?;
        }
        if let Some(parent) = parent {
            let mut attributes = aggregate.attributes.clone();
            attributes.retain(|attribute| !parent.attributes.contains(attribute));
            let measures = self.derived(&aggregate.measures, parent)?;
            aggregate.parent = Some(Derivation { table: parent.name.clone(), attributes, measures });
        }
        Ok(aggregate)
    }

    fn period(self) -> Result<Period> {
        let node = self.section.get("period");
        let period = node.map_or(Ok(Period::Day), |node| node.choice(&Period::NAMES))?;
        match self.parent.filter(|parent| !parent.period.nests_in(period)) {
            Some(parent) => Err(node.unwrap_or(&self.section.node).key_error(
                format!(
                    "{} is by {}, and a {} is not made of whole ones",
                    parent.declared_name(),
                    parent.period.name(),
                    period.name()
                ),
                "set another `period`, or build on a daily aggregate",
            )),
            None => Ok(period),
        }
    }

    fn groups(self, names: &mut Names) -> Result<Vec<Group>> {
        let mut groups = Vec::new();
        for node in self.section.items("group_by") {
            let group = self.group(&node)?;
            if group.attribute.is_none() && group.column == *self.fact.date_column() {
                if group.column.kind == ColumnType::Timestamp {
                    let problem = "every aggregate is grouped by the period of this column";
                    return Err(node.error(problem, "remove it from `group_by`"));
                }
                continue;
            }
            names.add(&group.column.name, |problem, _| node.error(problem, "group by only one of them"))?;
            let is_held = |parent: &&Aggregate| match &group.attribute {
                Some(attribute) => {
                    parent.attributes.contains(attribute)
                        || parent.group_by.iter().any(|column| column.name == attribute.lookup)
                }
                None => parent.group_by.contains(&group.column),
            };
            if let Some(parent) = self.parent.filter(|parent| !is_held(parent)) {
                let of = parent.declared_name();
                let help = format!("add it to that one's `group_by`, or build on {}", self.fact.name);
                return Err(node.error(format!("{of} is not grouped by `{}`", node.text()?), help));
            }
            groups.push(group);
        }
        // The lookup columns that the table holds in the place of attributes must not clash either.
        let is_listed =
            |key: &&Column| groups.iter().any(|group| group.attribute.is_none() && group.column == **key);
        let mut keys: Vec<_> =
            groups.iter().flat_map(|group| &group.key).filter(|key| !is_listed(key)).collect();
        keys.sort_by_key(|key| &key.name);
        keys.dedup();
        let clash = |problem, help| self.section.node.key_error(problem, help);
        keys.iter().try_for_each(|key| names.add(&key.name, clash))?;
        Ok(groups)
    }

    fn group(self, node: &Node) -> Result<Group> {
        let (text, fact) = (node.text()?.to_lowercase(), self.fact);
        let is = |name: &str| name.to_lowercase() == text;
        let served =
            self.parent.iter().flat_map(|parent| &parent.view).flat_map(|view| &view.derivation.attributes);
        let mut inherited = self.parent.iter().flat_map(|parent| &parent.attributes).chain(served);
        let text = match inherited.find(|attribute| is(&attribute.name)) {
            Some(Attribute { lookup, name, .. }) => format!("{lookup}.{name}").to_lowercase(),
            None => text.clone(),
        };
        let behind = fact.lookups().find_map(|(position, lookup)| {
            let key = &fact.columns[position];
            Some((key, lookup.dimension, text.strip_prefix(&key.name.to_lowercase())?.strip_prefix('.')?))
        });
        let Some((key, position, name)) =
            behind.filter(|_| !fact.columns.iter().any(|column| is(&column.name)))
        else {
            let position = position_of(node, &fact.columns).map_err(|error| match self.path_to(&text) {
                Some(path) => node.error(format!("`{text}` is behind a lookup"), format!("write `{path}`")),
                None => error,
            })?;
            return Ok(Group { column: fact.columns[position].clone(), attribute: None, key: None });
        };
        let Dimension { name: dimension, columns, treatments, .. } = &self.dimensions[position];
        let mut columns =
            columns.iter().zip(treatments).filter(|(_, own)| own.is_declared() || own.is_shared());
        let names = columns.clone().map(|(column, _)| column.name.as_str());
        let (column, treatment) = columns
            .find(|(column, _)| column.name.to_lowercase() == name)
            .ok_or_else(|| node.error(format!("{dimension} has no column `{name}`"), advice(name, names)))?;
        let attribute =
            Attribute { name: column.name.clone(), lookup: key.name.clone(), dimension: position };
        let is_fixed = matches!(treatment, Treatment::Key | Treatment::Versioned);
        Ok(Group {
            column: column.clone(),
            attribute: Some(attribute),
            key: (!is_fixed).then(|| key.clone()),
        })
    }

    /// How `group_by` names the first column of a dimension that has this name.
    fn path_to(self, name: &str) -> Option<String> {
        self.fact.lookups().find_map(|(position, lookup)| {
            let mut columns = self.dimensions[lookup.dimension].columns.iter();
            let column = columns.find(|column| column.name.to_lowercase() == name)?;
            Some(format!("{}.{}", self.fact.columns[position].name, column.name))
        })
    }

    fn measures(self, names: &mut Names, needs_view: bool) -> Result<Vec<Measure>> {
        let (Self { section, fact, parent, .. }, mut measures) = (self, Vec::new());
        let list = section.need("measures", "{ revenue = \"sum(amount)\" }")?;
        for node in list.entries()? {
            names.add_key(&node)?;
            let text = node.text()?;
            let measure = match parent {
                Some(parent) => rolling::read(node.key, &text, parent, fact),
                None => Measure::parse(node.key, &text, &fact.columns),
            };
            let measure = measure
                .map_err(|help| node.error(format!("the measure `{}` is not valid", node.key), help))?;
            let unrollable =
                |help| node.error(format!("the measure `{}` cannot be rolled up", node.key), help);
            parent.map(|parent| rolling::derive(&measure, parent, fact)).transpose().map_err(unrollable)?;
            if needs_view && measure.function == Function::CountDistinct {
                return Err(unrollable(
                    "a type 1 or 3 attribute is served by a view that adds up each member's rows, and distinct \
                     counts do not add up; make the attribute type 2"
                        .into(),
                ));
            }
            measures.push(measure);
        }
        if measures.is_empty() {
            return Err(list.key_error("there are no measures", "add one, such as rows = \"count(*)\""));
        }
        Ok(measures)
    }

    fn derived(self, measures: &[Measure], from: &Aggregate) -> Result<Vec<Measure>> {
        let derived = measures.iter().map(|measure| rolling::derive(measure, from, self.fact));
        derived
            .collect::<Result<_, _>>()
            .map_err(|help| self.section.node.key_error("this cannot be rolled up", help))
    }

    fn put_behind_view(
        self,
        aggregate: &mut Aggregate,
        groups: Vec<Group>,
        measures: &[Measure],
    ) -> Result<()> {
        for (number, mean) in (1..).zip(measures).filter(|(_, measure)| measure.function == Function::Avg) {
            let [sum, count] = ["sum", "count"].map(|part| format!("{OWN_PREFIX}{part}_{number}"));
            aggregate.measures.extend(mean.parts(&sum, &count));
        }
        let table = Names::own("by_key_", &aggregate.name);
        let name = std::mem::replace(&mut aggregate.name, table.clone());
        let served =
            groups.iter().filter(|group| group.key.is_some()).filter_map(|group| group.attribute.clone());
        let derivation =
            Derivation { table, attributes: served.collect(), measures: self.derived(measures, aggregate)? };
        let group_by = groups.into_iter().map(|group| group.column).collect();
        aggregate.view = Some(AggregateView { name, group_by, derivation });
        Ok(())
    }
}
