//! The warehouse file's keys as a JSON Schema, in draft 7, which editors of TOML understand.

use serde_json::{Map, Value, json};

use super::keys::{FILE, Keys, Shape};
use super::{ColumnType, Period};

/// Only flatload can tell what a variable will hold.
const VARIABLE: &str = r"\$\{";
const SAMPLE_TYPES: [ColumnType; 10] = [
    ColumnType::Int,
    ColumnType::Bigint,
    ColumnType::Decimal { precision: 12, scale: 2 },
    ColumnType::Double,
    ColumnType::Varchar(60),
    ColumnType::LongText,
    ColumnType::Date,
    ColumnType::DayNumber,
    ColumnType::Timestamp,
    ColumnType::Bool,
];

pub fn json_schema() -> Value {
    let mut definitions = Definitions::default();
    let mut schema =
        json!({ "$schema": "http://json-schema.org/draft-07/schema#", "title": "flatload's warehouse file" });
    for (keyword, value) in definitions.table(&FILE).as_object().into_iter().flatten() {
        schema[keyword] = value.clone();
    }
    schema["definitions"] = definitions.0.into();
    schema
}

#[derive(Default)]
struct Definitions(Map<String, Value>);

impl Definitions {
    fn table(&mut self, keys: &Keys) -> Value {
        let mut properties = Map::new();
        for key in keys.iter() {
            let mut property = self.shape(&key.shape);
            // Draft 7 ignores whatever stands beside a reference.
            if property.get("$ref").is_some() {
                property = json!({ "allOf": [property] });
            }
            property["description"] = key.about.into();
            properties.insert(key.name.into(), property);
        }
        let required: Vec<_> = keys.iter().filter(|key| key.is_required).map(|key| key.name).collect();
        json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
    }

    fn shape(&mut self, shape: &Shape) -> Value {
        match shape {
            Shape::Text => json!({ "type": "string" }),
            Shape::Scalar => json!({ "type": ["string", "number", "boolean"] }),
            Shape::Number(range) => or_text(
                json!({ "type": "integer", "minimum": range.start(), "maximum": range.end() }),
                "[0-9]+",
            ),
            Shape::Choice(choices) => {
                let words = choices.words();
                // `true` and `2` are written without quotes.
                let typed = words.iter().map(|word| word.parse().unwrap_or_else(|_| json!(word)));
                or_text(json!({ "enum": typed.collect::<Vec<Value>>() }), &any_of(words))
            }
            Shape::ColumnType => self.define("column_type", column_type()),
            Shape::Limit => or_text(json!({ "type": "integer", "minimum": 0 }), r"[0-9]+|[0-9.]+\s*%"),
            Shape::Age => text(&format!(r"[0-9]+\s*({})[sS]?", any_of(Period::NAMES.map(|(name, _)| name)))),
            Shape::Codes => {
                let value = json!({ "anyOf": [self.shape(&Shape::Scalar), reference("codes")] });
                self.define("codes", json!({ "type": "object", "additionalProperties": value }))
            }
            Shape::List(item) => json!({ "type": "array", "items": self.shape(item) }),
            Shape::Items(item) => json!({ "anyOf": [self.shape(item), self.shape(&Shape::List(item))] }),
            Shape::Named(value) => json!({ "type": "object", "additionalProperties": self.shape(value) }),
            Shape::Table(keys) => {
                let table = self.table(keys);
                self.define(keys.title, table)
            }
            Shape::Either(shapes) => {
                json!({ "anyOf": shapes.iter().map(|one| self.shape(one)).collect::<Vec<_>>() })
            }
        }
    }

    fn define(&mut self, name: &str, schema: Value) -> Value {
        self.0.insert(name.into(), schema);
        reference(name)
    }
}

fn reference(name: &str) -> Value {
    json!({ "$ref": format!("#/definitions/{name}") })
}

fn column_type() -> Value {
    let samples = SAMPLE_TYPES.map(|kind| kind.to_string());
    let spellings = samples.iter().map(|sample| match sample.split_once('(') {
        Some((name, sizes)) => {
            let scale = if sizes.contains(',') { r"(,\s*[0-9]+\s*)?" } else { "" };
            format!(r"{}\s*\(\s*[0-9]+\s*{scale}\)", any_of([name]))
        }
        None => any_of([sample.as_str()]),
    });
    or_text(json!({ "enum": samples }), &spellings.collect::<Vec<_>>().join("|"))
}

/// An editor offers what `usual` lists.
fn or_text(usual: Value, pattern: &str) -> Value {
    json!({ "anyOf": [usual, text(pattern)] })
}

fn text(pattern: &str) -> Value {
    json!({ "type": "string", "pattern": format!(r"^\s*({pattern})\s*$|{VARIABLE}") })
}

/// In any case, for which a schema's patterns have no flag.
fn any_of<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let letter = |letter: char| match letter.is_ascii_lowercase() {
        true => format!("[{letter}{}]", letter.to_ascii_uppercase()),
        false => format!("[{letter}]"),
    };
    words.into_iter().map(|word| word.chars().map(letter).collect::<String>()).collect::<Vec<_>>().join("|")
}
