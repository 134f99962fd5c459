//! The types of values that several parts of the warehouse file share.

use chrono::NaiveDate;
use schemars::{Schema, SchemaGenerator, json_schema};

use crate::error::Result;
use crate::model::document::{
    FromToml, Items, Node, Number, Scalar, any_case, choices, closest, or_text, text_matching,
};
use crate::model::{Age, ColumnType, DateFormat, Limit, Period, Value, Variables, Zone, parse_business_day};

/// A number of days, up to a century.
pub type DayCount = Number<0, 36_600>;

choices!(Period, Period::NAMES);

/// The name of an input column, without outer spaces.
#[derive(Clone)]
pub struct InputName(pub String);

impl FromToml for InputName {
    fn from_toml(node: &Node, variables: &Variables) -> Result<Self> {
        let name = node.text(variables)?.trim().to_owned();
        if name.is_empty() {
            return Err(node.error("this name is empty", "name a column of the input"));
        }
        Ok(Self(name))
    }

    fn schema(generator: &mut SchemaGenerator) -> Schema {
        String::schema(generator)
    }
}

/// The names that one input column has had, with the present one first. There is at least one.
#[derive(Clone)]
pub struct InputNames(pub Vec<String>);

impl FromToml for InputNames {
    fn from_toml(node: &Node, variables: &Variables) -> Result<Self> {
        let names = Items::<InputName>::from_toml(node, variables)?;
        if names.is_empty() {
            return Err(node.error("this list is empty", "name a column of the input"));
        }
        Ok(Self(names.iter().map(|name| name.0.clone()).collect()))
    }

    fn schema(generator: &mut SchemaGenerator) -> Schema {
        Items::<InputName>::schema(generator)
    }
}

impl FromToml for ColumnType {
    fn from_toml(node: &Node, variables: &Variables) -> Result<Self> {
        let text = node.text(variables)?;
        text.parse().map_err(|help: String| node.error(format!("`{text}` is not a column type"), help))
    }

    fn schema(generator: &mut SchemaGenerator) -> Schema {
        let samples = Self::SAMPLES.map(|kind| kind.to_string());
        let patterns = samples.each_ref().map(|sample| match sample.split_once('(') {
            Some((name, sizes)) => {
                let scale = if sizes.contains(',') { r"(,\s*[0-9]+\s*)?" } else { "" };
                format!(r"{}\s*\(\s*[0-9]+\s*{scale}\)", any_case(&[name]))
            }
            None => any_case(&[sample]),
        });
        define(generator, "column_type", or_text(json_schema!({ "enum": samples }), &patterns.join("|")))
    }
}

/// Adds a schema to the definitions, and returns a reference to it.
pub(super) fn define(generator: &mut SchemaGenerator, name: &str, schema: Schema) -> Schema {
    generator.definitions_mut().insert(name.to_owned(), schema.to_value());
    reference(name)
}

pub(super) fn reference(name: &str) -> Schema {
    Schema::new_ref(format!("#/definitions/{name}"))
}

impl FromToml for Age {
    fn from_toml(node: &Node, variables: &Variables) -> Result<Self> {
        let text = node.scalar(variables)?;
        let help = "write a count with its unit, such as \"90 days\", \"13 months\" or \"10 years\"";
        Self::parse(&text).ok_or_else(|| node.wrong_value(&text, help))
    }

    fn schema(_: &mut SchemaGenerator) -> Schema {
        text_matching(&format!(r"[0-9]+\s*({})[sS]?", any_case(&Period::NAMES.map(|(name, _)| name))))
    }
}

const LIMIT_HELP: &str = "use a count such as 10, or a share such as \"0.1%\"";

impl FromToml for Limit {
    fn from_toml(node: &Node, variables: &Variables) -> Result<Self> {
        let text = node.scalar(variables)?;
        Self::parse(&text).ok_or_else(|| node.wrong_value(&text, LIMIT_HELP))
    }

    fn schema(_: &mut SchemaGenerator) -> Schema {
        or_text(json_schema!({ "type": "integer", "minimum": 0 }), r"[0-9]+|[0-9.]+\s*%")
    }
}

/// A limit on a part of some rows, so that a share is at most 100%.
#[derive(Clone, Copy)]
pub struct PartLimit(pub Limit);

impl FromToml for PartLimit {
    fn from_toml(node: &Node, variables: &Variables) -> Result<Self> {
        let limit = Limit::from_toml(node, variables)?;
        if limit.exceeds_all() {
            return Err(node.wrong_value(&node.scalar(variables)?, LIMIT_HELP));
        }
        Ok(Self(limit))
    }

    fn schema(generator: &mut SchemaGenerator) -> Schema {
        Limit::schema(generator)
    }
}

impl FromToml for Zone {
    fn from_toml(node: &Node, variables: &Variables) -> Result<Self> {
        let name = node.text(variables)?;
        name.parse().map_err(|()| {
            let help = match closest(&name, chrono_tz::TZ_VARIANTS.iter().map(|zone| zone.name())) {
                Some(zone) => format!("did you mean `{zone}`?"),
                None => "use a name such as `Europe/Berlin`, or an offset such as `+02:00`".into(),
            };
            node.error(format!("unknown time zone `{name}`"), help)
        })
    }

    fn schema(generator: &mut SchemaGenerator) -> Schema {
        String::schema(generator)
    }
}

impl FromToml for NaiveDate {
    fn from_toml(node: &Node, variables: &Variables) -> Result<Self> {
        let text = node.scalar(variables)?;
        Value::iso_date(&text)
            .ok_or_else(|| node.error(format!("`{text}` is no day"), "write it as 2024-03-25"))
    }

    fn schema(generator: &mut SchemaGenerator) -> Schema {
        Scalar::schema(generator)
    }
}

/// A day within the range that flatload can load.
#[derive(Clone, Copy)]
pub struct BusinessDay(pub NaiveDate);

impl FromToml for BusinessDay {
    fn from_toml(node: &Node, variables: &Variables) -> Result<Self> {
        let day = parse_business_day(&node.scalar(variables)?);
        day.map(Self).map_err(|help| node.error("this is no business day", help))
    }

    fn schema(generator: &mut SchemaGenerator) -> Schema {
        Scalar::schema(generator)
    }
}

/// One or more formats of dates, no two of which read the same text in different ways.
#[derive(Clone)]
pub struct DateFormats(pub Vec<DateFormat>);

impl DateFormats {
    /// Each format is tried on each value, so the list is kept short.
    const MAX: usize = 16;
}

impl FromToml for DateFormats {
    fn from_toml(list: &Node, variables: &Variables) -> Result<Self> {
        if !(1..=Self::MAX).contains(&list.items().len()) {
            let problem = format!("a list has 1 to {} formats", Self::MAX);
            return Err(list.error(problem, "write one such as \"%d/%m/%Y\""));
        }
        let mut formats: Vec<DateFormat> = Vec::new();
        for item in list.items() {
            let format = DateFormat::parse(&item.text(variables)?)
                .map_err(|mistake| item.error(mistake.problem, mistake.help))?;
            for earlier in &formats {
                if let Some(text) = format.text_read_otherwise_by(earlier) {
                    return Err(item.error(
                        format!("`{}` and `{}` read `{text}` in different ways", earlier.text, format.text),
                        "keep one; for files of the other kind, pass theirs in a variable, as in \"${DATES:-%d/%m/%Y}\"",
                    ));
                }
            }
            formats.push(format);
        }
        Ok(Self(formats))
    }

    fn schema(generator: &mut SchemaGenerator) -> Schema {
        Items::<String>::schema(generator)
    }
}
