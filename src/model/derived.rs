//! Derived tables, whose queries read other tables of the warehouse.

use super::{Column, ColumnType, Fact, Input, Period, Source, Supply, Versions, Warehouse};
use super::{TableSet, user_sql};

/// A dimension or a fact reads a declared table, and so is loaded after it.
#[derive(Debug, PartialEq)]
pub struct Read {
    pub reader: String,
    pub input: String,
    /// Whether a day of the reader is known to need only the same day of the input. Otherwise its later days follow a
    /// correction too.
    pub is_of_own_day: bool,
}

/// A declared table, with the name by which a query calls it.
struct Named<'a> {
    table: &'a str,
    name: &'a str,
    sql: &'a str,
}

impl Warehouse {
    pub fn reads_of<'a>(&'a self, reader: &'a str) -> impl Iterator<Item = &'a Read> {
        self.reads.iter().filter(move |read| read.reader == reader)
    }

    pub fn is_derived(&self, table: &str) -> bool {
        self.reads_of(table).next().is_some()
    }

    /// Whether a table is loaded only after others are published: it is derived, or looks up a dimension that is.
    pub fn is_follower(&self, table: &str) -> bool {
        let mut lookups = self.fact_of(table).into_iter().flat_map(Fact::lookups);
        self.is_derived(self.loaded_as(table))
            || lookups.any(|(_, lookup)| self.is_derived(&self.dimensions[lookup.dimension].name))
    }

    /// Of the tables that have input, those that queries keep from taking several days at once: each reader, and each table that
    /// is read beyond the reader's own day, which would otherwise show its later days.
    pub fn held_to_single_days(&self, has_input: impl Fn(&str) -> bool) -> TableSet<'_> {
        let mut tables = TableSet::new();
        for read in self.reads.iter().filter(|read| has_input(&read.reader)) {
            tables.insert(&read.reader);
            let input = self.loaded_as(&read.input);
            if !read.is_of_own_day && has_input(input) {
                tables.insert(input);
            }
        }
        tables
    }

    /// Whether all of a table's rows follow from other declared tables, so that its days can be computed at any time.
    pub fn is_wholly_derived(&self, table: &str) -> bool {
        let reads_only_declared = |input: &Input| match &input.supply {
            Supply::Query(query) if query.url.is_none() => user_sql::tables_read(&query.sql)
                .iter()
                .all(|name| self.table_meant(name.schema, name.name).is_some()),
            _ => false,
        };
        self.is_derived(table)
            && self.source_of(table).is_some_and(|source| source.inputs.iter().all(reads_only_declared))
    }

    /// The table that a name stands for, which may be that of a declared view.
    pub fn table_named(&self, name: &str) -> Option<&str> {
        let is_it = |other: &str| other.eq_ignore_ascii_case(name);
        let viewed =
            self.dimensions.iter().find(|dimension| dimension.current_view.as_deref().is_some_and(is_it));
        let table = self.table_names().find(|table| is_it(table) || is_it(self.declared_name(table)));
        table.or(viewed.map(|dimension| dimension.name.as_str()))
    }

    /// The declared table that a query means by this name, as far as the warehouse file can tell.
    pub fn table_meant(&self, schema: Option<&str>, name: &str) -> Option<&str> {
        let is_own = |schema: &str| self.schema.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(schema));
        if schema.is_none_or(is_own) { self.table_named(name) } else { None }
    }

    /// The declared tables that the queries behind a source name. A table may come more than once.
    fn named_in<'a>(&'a self, source: &'a Source) -> impl Iterator<Item = Named<'a>> {
        let queries = user_sql::queries(source).into_iter().filter(|query| query.url.is_none());
        queries.flat_map(move |query| {
            user_sql::tables_read(&query.sql).into_iter().filter_map(move |name| {
                Some(Named {
                    table: self.table_meant(name.schema, name.name)?,
                    name: name.name,
                    sql: &query.sql,
                })
            })
        })
    }

    pub(super) fn find_reads(&self, reader: &str, source: &Source) -> Vec<Read> {
        let read = |Named { table: input, name, sql }| {
            let is_of_own_day = self.fact_of(input).is_some_and(|fact| {
                let is_by_day = fact.summaries().all(|own| own.name != input || own.period == Period::Day);
                is_by_day && user_sql::keeps_to_its_days(sql, name, &fact.date_column().name)
            });
            Read { reader: reader.to_owned(), input: input.to_owned(), is_of_own_day }
        };
        self.named_in(source).map(read).collect()
    }

    /// Says how to mend a table's query that reads the table's rows of the day itself. A rerun would build on those, and so
    /// give other rows than the first load. Returns `None` if there is no such query.
    pub(super) fn remedy_for_own_day(&self, table: &str, source: &Source) -> Option<String> {
        let mut uses = self.named_in(source).filter(|named| named.table == table);
        if let Some(fact) = self.fact_of(table) {
            let Column { name: date, kind, .. } = fact.date_column();
            let is_safe = uses.all(|named| user_sql::keeps_to_earlier_days(named.sql, named.name, date));
            return (!is_safe).then(|| {
                format!(
                    "wherever it reads {table}, add the plain condition `AND {date} < :from`{}",
                    as_number(*kind)
                )
            });
        }
        let dimension = self.dimension_of(table)?;
        let Versions { from, to, is_inclusive, open, .. } = &dimension.versions;
        if !dimension.is_versioned() || !dimension.is_plain() || *is_inclusive || open.is_none() {
            return uses
                .next()
                .map(|_| "compute the values from the facts of the earlier days instead".to_owned());
        }
        let (from, to, kind) = (from.name.as_str(), to.name.as_str(), from.kind);
        let is_safe = uses.all(|named| {
            dimension.current_view.as_ref().is_none_or(|view| !view.eq_ignore_ascii_case(named.name))
                && user_sql::keeps_to_versions_before(named.sql, named.name, [from, to])
        });
        (!is_safe).then(|| {
            format!(
                "read {table} only with the plain conditions `{from} < :from AND {to} >= :from`{}",
                as_number(kind)
            )
        })
    }

    /// Says which facts and aggregates a table may read beyond its own day, if any, and what follows from that.
    pub fn reading_beyond_the_day(&self, table: &str) -> Option<String> {
        let wide =
            self.reads_of(table).filter(|read| !read.is_of_own_day && self.fact_of(&read.input).is_some());
        let inputs: Vec<_> = wide.map(|read| self.declared_name(&read.input)).collect();
        (!inputs.is_empty()).then(|| {
            format!(
                "nothing plainly holds {} to `>= :from` and `< :to`, so its cost may grow with history, and all its later \
                 days follow a correction",
                inputs.join(" or ")
            )
        })
    }
}

fn as_number(kind: ColumnType) -> &'static str {
    if kind == ColumnType::DayNumber {
        "; on Oracle, write :from as TO_NUMBER(TO_CHAR(:from, 'YYYYMMDD'))"
    } else {
        ""
    }
}
