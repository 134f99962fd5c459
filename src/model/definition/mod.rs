//! What the warehouse file says of a table's rows, as hashes that the journal keeps with each load.
//!
//! The hashes are stored, so they must mean the same in every release. They are taken of JSON that names each setting
//! by a fixed word, in sorted order, and leaves out whatever is unset. A new key therefore changes no hash until it is
//! used. Where the files are, how the tables are indexed and what refuses a day are left out: they change no row.

use serde_json::{Map, Value as Json, json};
use sqlparser::dialect::GenericDialect;
use sqlparser::tokenizer::{Token, Tokenizer};

use super::{
    Aggregate, Case, CodeMap, ColumnType, DateStyle, Derived, Dimension, Expr, Fact, Files, Format, Formula,
    Function, Input, MapEntries, Measure, Missing, Mode, Operation, Operator, Origin, Source, Supply, Take,
    Treatment, Unmapped, Warehouse, Zone, folded,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition {
    /// This hash changes with whatever could make the same input give other rows.
    pub rows: String,
    /// For a fact, this says what gives a row its day and its time of day. It is a hash of where its date comes from, a
    /// space, and the time zone. Either is empty where it plays no part.
    pub days: Option<String>,
}

impl Definition {
    /// Returns false if the same row could fall on different days under the two definitions.
    pub fn has_days_of(&self, other: &Self) -> bool {
        let (Some(days), Some(others)) = (&self.days, &other.days) else { return true };
        days.split(' ').zip(others.split(' ')).all(|(a, b)| a == b || a.is_empty() || b.is_empty())
    }
}

impl Warehouse {
    /// Returns `None` for a table that the file does not declare.
    pub fn definition(&self, table: &str) -> Option<Definition> {
        if let Some(dimension) = self.dimensions.iter().find(|dimension| dimension.name == table) {
            return Some(Definition { rows: hash(self.describe_dimension(dimension)), days: None });
        }
        let fact = self.fact_of(table)?;
        Some(match fact.summaries().find(|aggregate| aggregate.name == table) {
            Some(aggregate) => {
                Definition { rows: hash(self.describe_aggregate(fact, aggregate)), days: None }
            }
            None => Definition { rows: hash(self.describe_fact(fact)), days: Some(self.describe_days(fact)) },
        })
    }

    /// Returns one hash that stands for the definitions of all tables.
    pub fn fingerprint(&self) -> String {
        let tables = self.table_names().filter_map(|table| Some((table, self.definition(table)?.rows)));
        hash(Json::from_iter(tables))
    }

    fn describe_dimension(&self, dimension: &Dimension) -> Json {
        let source = DescribedSource::new(&dimension.source, self.timezone);
        let declared = dimension.columns.iter().zip(&dimension.treatments).enumerate();
        let columns = declared.filter_map(|(position, (column, treatment))| {
            let value = match treatment {
                Treatment::Key => json!({ "key": source.fields[position] }),
                Treatment::Versioned => json!({ "versioned": source.fields[position] }),
                Treatment::Overwritten => json!({ "overwritten": source.fields[position] }),
                // The loader fills the other columns, and adds some of them only because of a fact's lookup.
                _ => return None,
            };
            Some((column.name.as_str(), value))
        });
        json!({
            "columns": Json::from_iter(columns),
            "source": source.whole(),
            "changes": dimension.mode == Mode::Changes,
            "surrogate_key": dimension.key_formula.as_ref().map(|formula| words(&formula.text)),
        })
    }

    fn describe_fact(&self, fact: &Fact) -> Json {
        let source = DescribedSource::new(&fact.source, self.timezone);
        let columns = fact.columns.iter().zip(&fact.origins).map(|(column, origin)| {
            let value = match origin {
                Origin::Field(field) => json!(source.fields[*field]),
                Origin::Lookup(lookup) => json!({
                    "lookup": self.dimensions[lookup.dimension].name,
                    "on": source.several(&lookup.fields),
                    "unknown": lookup.missing == Missing::Unknown,
                    "infer": lookup.missing == Missing::Infer,
                }),
            };
            (column.name.as_str(), value)
        });
        json!({
            "columns": Json::from_iter(columns),
            "date": fact.date_column().name,
            "source": source.whole(),
            "changes": fact.takes_changes(),
        })
    }

    /// A file for one day says itself which day its rows are of, and a row of another day is rejected.
    fn describe_days(&self, fact: &Fact) -> String {
        let source = &fact.source;
        let has_query = source.inputs.iter().any(|input| matches!(input.supply, Supply::Query(_)));
        let chooses_days = !source.is_dated || fact.takes_changes() || has_query;
        let has_times = fact.columns.iter().any(|column| column.kind == ColumnType::Timestamp);
        let mut zone = if chooses_days || has_times { self.timezone.to_string() } else { String::new() };
        let is_local = |supply: &Supply| matches!(supply, Supply::Files(files) if files.has_local_int96);
        if !zone.is_empty() && source.inputs.iter().any(|input| is_local(&input.supply)) {
            zone += "+int96";
        }
        if !chooses_days {
            return format!(" {zone}");
        }
        let mut origins = Vec::new();
        for field in source.reading_order(source.date).into_iter().map(|field| &source.fields[field]) {
            origins.push(match &field.derived {
                Some(Derived::Computed(formula)) => words(&formula.text),
                // The oldest name is used, since a new name for the same column goes in front of it.
                _ => field.from.last().map(|oldest| folded(oldest)).unwrap_or_default(),
            });
        }
        origins.sort();
        format!("{} {zone}", &hash(json!(origins))[..16])
    }

    /// An aggregate always equals what its facts give, so its parent and the way the facts were loaded are left out.
    fn describe_aggregate(&self, fact: &Fact, aggregate: &Aggregate) -> Json {
        let mut groups: Vec<_> = aggregate.group_by.iter().map(|column| column.name.clone()).collect();
        groups.extend(
            aggregate.attributes.iter().map(|attribute| format!("{}.{}", attribute.lookup, attribute.name)),
        );
        groups.sort();
        let measures = aggregate
            .measures
            .iter()
            .map(|measure| (measure.column.name.as_str(), describe_measure(measure)));
        json!({
            "from": fact.name,
            "date": fact.date_column().name,
            "period": aggregate.period.name(),
            "group_by": groups,
            "measures": Json::from_iter(measures),
        })
    }
}

struct DescribedSource<'a> {
    source: &'a Source,
    zone: Zone,
    /// Each field has a hash here of all that gives it its value. Unlike positions, these survive a reordering of the
    /// columns.
    fields: Vec<String>,
}

impl<'a> DescribedSource<'a> {
    fn new(source: &'a Source, zone: Zone) -> Self {
        let mut described = Self { source, zone, fields: vec![String::new(); source.fields.len()] };
        for position in source.reading_order(0..source.fields.len()) {
            described.fields[position] = hash(described.field(position));
        }
        described
    }

    fn several(&self, fields: &[usize]) -> Json {
        fields.iter().map(|&field| self.fields[field].as_str()).collect()
    }

    fn field(&self, position: usize) -> Json {
        let field = &self.source.fields[position];
        let takes = self.source.inputs.iter().map(|input| match input.take(field) {
            Take::Column(names) => json!({ "from": one_or_list(names.iter().map(|name| folded(name))) }),
            Take::Constant(constant) => json!({ "constant": constant.text }),
            Take::Nothing => json!({ "constant": "" }),
            Take::Derived => Json::Null,
        });
        let derived = field.derived.as_ref().map(|derived| match derived {
            Derived::Computed(formula) => self.formula(formula),
            Derived::Mapped { map, code, unmapped } => json!({
                "map": self.map(map),
                "code": self.several(code),
                "keep": *unmapped == Unmapped::Keep,
                "null": *unmapped == Unmapped::Null,
            }),
        });
        json!({
            "type": field.kind.to_string(),
            "takes": Json::from_iter(takes),
            "derived": derived,
            "required": field.required,
            "date_format": describe_formats(&field.dates),
            "century_starts": field.dates.century_starts,
            "since": field.since,
            "timezone": field.kind.is_temporal().then(|| self.zone.to_string()),
            "trim": field.tidying.trim,
            "upper": field.tidying.case == Some(Case::Upper),
            "lower": field.tidying.case == Some(Case::Lower),
            "default": field.default,
        })
    }

    fn formula(&self, formula: &Formula) -> Json {
        let mut fields: Vec<_> = formula.fields.iter().map(|&field| &self.fields[field]).collect();
        fields.sort();
        json!({ "text": words(&formula.text), "fields": fields })
    }

    fn map(&self, map: &CodeMap) -> Json {
        match &map.entries {
            MapEntries::Listed(entries) => {
                let mut entries: Vec<_> = entries.iter().collect();
                entries.sort();
                json!({ "codes": entries })
            }
            MapEntries::Read(source) => {
                let described = DescribedSource::new(source, self.zone);
                json!({ "source": described.whole(), "columns": described.fields })
            }
        }
    }

    /// Describes everything about the source but the table's columns.
    fn whole(&self) -> Json {
        let source = self.source;
        let rejecting = source.checks.iter().filter(|check| check.rejects);
        let mut checks: Vec<_> = rejecting.map(|check| hash(self.formula(&check.rule))).collect();
        checks.sort();
        let mut key: Vec<_> = source.key.iter().map(|&field| &self.fields[field]).collect();
        key.sort();
        let operation = source.operation.as_ref().map(|marking| {
            let marks = marking.spellings.iter().map(|(spelling, operation)| {
                let meaning = match operation {
                    Operation::Insert => "insert",
                    Operation::Update => "update",
                    Operation::Delete => "delete",
                };
                (spelling.to_lowercase(), meaning)
            });
            json!({ "from": self.fields[marking.field], "marks": Json::from_iter(marks) })
        });
        json!({
            "inputs": Json::from_iter(source.inputs.iter().map(|input| self.input(input))),
            "key": key,
            "checks": checks,
            "order_by": source.order_by.map(|field| &self.fields[field]),
            "operation": operation,
        })
    }

    fn input(&self, input: &Input) -> Json {
        let supply = match &input.supply {
            Supply::Files(files) => describe_files(files),
            Supply::Query(query) => {
                let staged = query.staged.iter().map(|staged| {
                    let source = DescribedSource::new(&staged.source, self.zone);
                    let columns =
                        staged.columns.iter().map(|column| column.name.as_str()).zip(source.fields.clone());
                    (
                        staged.name.as_str(),
                        json!({ "source": source.whole(), "columns": Json::from_iter(columns) }),
                    )
                });
                json!({ "query": words(&query.sql), "staging": Json::from_iter(staged), "timezone": self.zone.to_string() })
            }
            // A calendar's settings are left out, since they are part of its input's fingerprint.
            Supply::Calendar(_) => json!("calendar"),
        };
        let mut null = input.null.clone();
        null.sort();
        json!({
            "supply": supply,
            "decimal": input.decimal,
            "date_format": describe_formats(&input.dates),
            "century_starts": input.dates.century_starts,
            "null": null,
            "filter": input.filter.as_ref().map(|filter| self.formula(filter)),
        })
    }
}

fn describe_formats(dates: &DateStyle) -> Json {
    one_or_list(dates.formats.iter().map(|format| format.text.clone()))
}

/// A list of one means the same as its item.
fn one_or_list(items: impl Iterator<Item = String>) -> Json {
    match &items.collect::<Vec<_>>()[..] {
        [only] => json!(only),
        several => json!(several),
    }
}

fn describe_files(files: &Files) -> Json {
    let format = match &files.format {
        Format::Csv { delimiter } => json!({ "is": "csv", "delimiter": delimiter }),
        Format::Fixed { places } => {
            json!({ "is": "fixed", "places": Json::from_iter(places.iter().map(|place| [place.start, place.end])) })
        }
        Format::JsonLines => json!({ "is": "jsonl" }),
        Format::Xml { record } => json!({ "is": "xml", "record": record }),
        Format::Excel { sheet } => json!({ "is": "excel", "sheet": sheet }),
        Format::Parquet => json!({ "is": "parquet", "int96": files.has_local_int96.then_some("local") }),
        Format::Dbf { dos_code_page } => json!({ "is": "dbf", "code_page": dos_code_page }),
    };
    json!({
        "format": format,
        "encoding": files.encoding.map(|encoding| encoding.name()),
        "header": files.header,
        "skip_lines": files.skip_lines,
        "trailer_lines": files.trailer_lines,
    })
}

fn describe_measure(measure: &Measure) -> Json {
    let function = match measure.function {
        Function::Sum => "sum",
        Function::Count => "count",
        Function::Min => "min",
        Function::Max => "max",
        Function::Avg => "avg",
        Function::CountDistinct => "count distinct",
        Function::Ratio => "ratio",
    };
    json!([function, measure.argument.as_ref().map(describe_expr)])
}

fn describe_expr(expr: &Expr) -> Json {
    match expr {
        Expr::Column(column) => json!({ "column": column.name }),
        Expr::Number(number) => json!(number.to_string()),
        Expr::Negated(inner) => json!(["-", describe_expr(inner)]),
        Expr::Binary(left, operator, right) => {
            let sign = match operator {
                Operator::Add => "+",
                Operator::Subtract => "-",
                Operator::Multiply => "*",
                Operator::Divide => "/",
            };
            json!([sign, describe_expr(left), describe_expr(right)])
        }
        Expr::Constant(_) | Expr::Call(..) | Expr::Like(..) | Expr::Case { .. } => {
            unreachable!("the grammar of measures allows only arithmetic")
        }
    }
}

/// Returns the SQL without its layout, its comments and the case of its unquoted words. Text that is no plain SQL stays
/// as it is.
fn words(sql: &str) -> String {
    let Ok(tokens) = Tokenizer::new(&GenericDialect, sql).with_unescape(false).tokenize() else {
        return sql.to_owned();
    };
    let words = tokens.into_iter().filter_map(|token| match token {
        Token::Whitespace(_) => None,
        Token::Word(word) if word.quote_style.is_none() => Some(word.value.to_lowercase()),
        other => Some(other.to_string()),
    });
    words.collect::<Vec<_>>().join(" ")
}

fn hash(description: Json) -> String {
    blake3::hash(canonical(description).to_string().as_bytes()).to_string()
}

fn canonical(json: Json) -> Json {
    match json {
        Json::Array(items) => items.into_iter().map(canonical).collect(),
        Json::Object(entries) => {
            let entries = entries.into_iter().map(|(key, value)| (key, canonical(value)));
            let mut set: Map<_, _> = entries.filter(|(_, value)| !is_unset(value)).collect();
            set.sort_keys();
            Json::Object(set)
        }
        plain => plain,
    }
}

fn is_unset(value: &Json) -> bool {
    match value {
        Json::Null | Json::Bool(false) => true,
        Json::Number(number) => number.as_u64() == Some(0),
        Json::Array(items) => items.is_empty(),
        Json::Object(entries) => entries.is_empty(),
        Json::Bool(true) | Json::String(_) => false,
    }
}

#[cfg(test)]
mod tests;
