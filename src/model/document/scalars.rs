//! The types of single values: text, whole numbers, and words from a list.
//!
//! Each may also be written as a string with a variable in it, and its schema allows that.

use schemars::{Schema, SchemaGenerator, json_schema};
use serde_json::Value;

use super::{FromToml, Node, Variables, advice};
use crate::error::Result;

impl FromToml for String {
    fn from_toml(node: &Node, variables: &Variables) -> Result<Self> {
        node.text(variables)
    }

    fn schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string" })
    }
}

/// The text of a string, a number, a boolean or a date.
#[derive(Clone)]
pub struct Scalar(pub String);

impl FromToml for Scalar {
    fn from_toml(node: &Node, variables: &Variables) -> Result<Self> {
        node.scalar(variables).map(Self)
    }

    fn schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["string", "number", "boolean"] })
    }
}

/// A whole number from `MIN` to `MAX`.
#[derive(Clone, Copy)]
pub struct Number<const MIN: u32, const MAX: u32>(pub u32);

impl<const MIN: u32, const MAX: u32> FromToml for Number<MIN, MAX> {
    fn from_toml(node: &Node, variables: &Variables) -> Result<Self> {
        let text = node.scalar(variables)?;
        match text.parse() {
            Ok(number) if (MIN..=MAX).contains(&number) => Ok(Self(number)),
            _ => Err(node.wrong_value(&text, format!("use a whole number from {MIN} to {MAX}"))),
        }
    }

    fn schema(_: &mut SchemaGenerator) -> Schema {
        or_text(json_schema!({ "type": "integer", "minimum": MIN, "maximum": MAX }), "[0-9]+")
    }
}

/// Lets a type be read from one of a list of words. The list has pairs of a word and its meaning.
macro_rules! choices {
    ($type:ty, $words:expr) => {
        impl $crate::model::document::FromToml for $type {
            fn from_toml(
                node: &$crate::model::document::Node,
                variables: &$crate::model::Variables,
            ) -> $crate::error::Result<Self> {
                $crate::model::document::choose(node, variables, &$words)
            }

            fn schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                $crate::model::document::schema_of_words(&$words.map(|(word, _)| word))
            }
        }
    };
}
pub(in crate::model) use choices;

choices!(bool, [("true", true), ("false", false)]);

/// Returns the meaning of the word that the node holds. Case and outer spaces do not count.
pub fn choose<T: Copy>(node: &Node, variables: &Variables, choices: &[(&str, T)]) -> Result<T> {
    let text = node.scalar(variables)?;
    match choices.iter().find(|(word, _)| word.eq_ignore_ascii_case(text.trim())) {
        Some((_, meaning)) => Ok(*meaning),
        None => Err(node.wrong_value(&text, advice(&text, choices.iter().map(|(word, _)| *word)))),
    }
}

pub fn schema_of_words(words: &[&str]) -> Schema {
    // Words such as `true` and `2` are written without quotes.
    let usual: Vec<Value> = words.iter().map(|&word| word.parse().unwrap_or_else(|_| word.into())).collect();
    or_text(json_schema!({ "enum": usual }), &any_case(words))
}

/// Allows the `usual` values, which an editor offers, and also any string that matches the pattern.
pub fn or_text(usual: Schema, pattern: &str) -> Schema {
    json_schema!({ "anyOf": [usual, text_matching(pattern)] })
}

/// Allows a string that matches the pattern or has a variable, whose value an editor cannot know.
pub fn text_matching(pattern: &str) -> Schema {
    json_schema!({ "type": "string", "pattern": format!(r"^\s*({pattern})\s*$|\$\{{") })
}

/// Makes a pattern for any of the words in any case. The patterns of JSON Schema have no flag for that.
pub fn any_case(words: &[&str]) -> String {
    let both_cases = |letter: char| {
        if letter.is_ascii_lowercase() {
            format!("[{letter}{}]", letter.to_ascii_uppercase())
        } else {
            format!("[{letter}]")
        }
    };
    let patterns: Vec<String> = words.iter().map(|word| word.chars().map(both_cases).collect()).collect();
    patterns.join("|")
}
