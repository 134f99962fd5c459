//! A key of the draft, with one value or with several for the user to choose from.

use crate::model::UNCHOSEN;
use crate::tools::import::toml::quoted;

#[derive(Clone)]
pub struct Setting {
    pub key: &'static str,
    value: Value,
    pub comment: &'static str,
}

#[derive(Clone)]
enum Value {
    Toml(String),
    /// Texts, with the likeliest first.
    OneOf(Vec<String>),
}

impl Setting {
    pub fn toml(key: &'static str, value: impl ToString, comment: &'static str) -> Self {
        Self { key, value: Value::Toml(value.to_string()), comment }
    }

    pub fn text(key: &'static str, text: &str, comment: &'static str) -> Self {
        Self::toml(key, quoted(text), comment)
    }

    /// `question` is the comment where there are several.
    pub fn one_of(key: &'static str, texts: Vec<String>, question: &'static str) -> Self {
        match &texts[..] {
            [only] => Self::text(key, only, ""),
            _ => Self { key, value: Value::OneOf(texts), comment: question },
        }
    }
}

/// Writes the settings' values, and keeps a list of those that it has left open.
pub struct Choices {
    takes_likeliest: bool,
    pub open: Vec<String>,
}

impl Choices {
    pub fn likeliest() -> Self {
        Self { takes_likeliest: true, open: Vec::new() }
    }

    pub fn marked() -> Self {
        Self { takes_likeliest: false, open: Vec::new() }
    }

    /// `owner` is the table or the column that has the setting.
    pub fn value(&mut self, owner: &str, setting: &Setting) -> String {
        match &setting.value {
            Value::Toml(value) => value.clone(),
            Value::OneOf(texts) if self.takes_likeliest => quoted(&texts[0]),
            Value::OneOf(texts) => {
                self.open
                    .push(format!("{owner}: choose its `{}` in the draft: {}", setting.key, setting.comment));
                quoted(&format!("{UNCHOSEN}{}", texts.join(" or ")))
            }
        }
    }
}
