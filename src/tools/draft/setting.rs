//! A key of the draft, with one value or with several for the user to choose from.

use crate::model::UNCHOSEN;
use crate::tools::import::toml::{Lines, Value, line, quoted};

#[derive(Clone)]
pub struct Setting {
    pub key: &'static str,
    guess: Guess,
    pub comment: &'static str,
}

#[derive(Clone)]
enum Guess {
    Sure(Box<Value>),
    /// The samples allow each of these texts. The likeliest is first.
    OneOf(Vec<String>),
}

impl Setting {
    pub fn toml(key: &'static str, value: impl Into<Value>, comment: &'static str) -> Self {
        Self { key, guess: Guess::Sure(Box::new(value.into())), comment }
    }

    pub fn text(key: &'static str, text: &str, comment: &'static str) -> Self {
        Self::toml(key, quoted(text), comment)
    }

    /// Where there are several texts to choose from, `question` becomes the comment.
    pub fn one_of(key: &'static str, texts: Vec<String>, question: &'static str) -> Self {
        match &texts[..] {
            [only] => Self::text(key, only, ""),
            _ => Self { key, guess: Guess::OneOf(texts), comment: question },
        }
    }
}

/// Gives the settings their values, and keeps a list of those that it has left open.
pub struct Choices {
    takes_likeliest: bool,
    pub open: Vec<String>,
}

impl Choices {
    /// Takes the likeliest value of each setting, so that the draft can be tried on its samples.
    pub fn likeliest() -> Self {
        Self { takes_likeliest: true, open: Vec::new() }
    }

    /// Marks each doubtful setting for the user to choose.
    pub fn marked() -> Self {
        Self { takes_likeliest: false, open: Vec::new() }
    }

    /// `owner` is the table or the column that has the setting.
    pub fn value(&mut self, owner: &str, setting: &Setting) -> Value {
        match &setting.guess {
            Guess::Sure(value) => Value::clone(value),
            Guess::OneOf(texts) if self.takes_likeliest => quoted(&texts[0]),
            Guess::OneOf(texts) => {
                self.open
                    .push(format!("{owner}: choose its `{}` in the draft: {}", setting.key, setting.comment));
                quoted(&format!("{UNCHOSEN}{}", texts.join(" or ")))
            }
        }
    }

    /// Makes the setting's own line, with its comment.
    pub fn line(&mut self, owner: &str, setting: &Setting) -> Lines {
        line(setting.key, &self.value(owner, setting), setting.comment)
    }
}
