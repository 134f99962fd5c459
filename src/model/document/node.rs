//! The untyped tree of a TOML file, and the errors that quote a line of it.

use std::ops::Range;
use std::rc::Rc;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use toml::de::{DeTable, DeValue};

use super::syntax::{self, MAX_NESTING};
use crate::error::{Error, Result};
use crate::secret::without_passwords;

/// A problem may quote a key of any length, so it is cut after this many characters.
const MAX_PROBLEM: usize = 500;

/// A value, with the key that it stands under. A clone shares the value.
#[derive(Clone)]
pub struct Node {
    file: Rc<File>,
    /// The items of a list have the list's key.
    key: Rc<str>,
    key_span: Range<usize>,
    span: Range<usize>,
    type_name: &'static str,
    content: Rc<Content>,
}

pub(super) enum Content {
    /// A string as it is written, with its variables not yet filled in.
    Text(String),
    /// An integer is `None` if it does not fit 64 bits.
    Integer(Option<i64>),
    /// A float, a boolean or a date is held as its text.
    Other(String),
    List(Vec<Node>),
    Table(Vec<Node>),
}

struct File {
    name: String,
    text: String,
}

impl Node {
    /// Returns the file's root table. Errors call the file `name`.
    pub fn parse(name: &str, text: &str) -> Result<Self> {
        let file = Rc::new(File { name: name.to_owned(), text: text.to_owned() });
        let root = DeTable::parse(text).map_err(|error| file.syntax_error(&error))?;
        Self::convert(
            &file,
            &"".into(),
            0..0,
            &toml::Spanned::new(0..0, DeValue::Table(root.into_inner())),
            0,
        )
    }

    fn convert(
        file: &Rc<File>,
        key: &Rc<str>,
        key_span: Range<usize>,
        value: &toml::Spanned<DeValue>,
        depth: usize,
    ) -> Result<Self> {
        if depth > MAX_NESTING {
            return Err(file.too_deep(value.span()));
        }
        let content = match value.get_ref() {
            DeValue::String(text) => Content::Text(text.to_string()),
            DeValue::Integer(number) => {
                Content::Integer(i64::from_str_radix(number.as_str(), number.radix()).ok())
            }
            DeValue::Float(number) => Content::Other(number.as_str().to_owned()),
            DeValue::Boolean(flag) => Content::Other(flag.to_string()),
            DeValue::Datetime(moment) => Content::Other(moment.to_string().replace('T', " ")),
            DeValue::Array(items) => {
                let items =
                    items.iter().map(|item| Self::convert(file, key, key_span.clone(), item, depth + 1));
                Content::List(items.collect::<Result<_>>()?)
            }
            DeValue::Table(table) => {
                let entries = table.iter().map(|(key, value)| {
                    Self::convert(file, &Rc::from(&**key.get_ref()), key.span(), value, depth + 1)
                });
                Content::Table(entries.collect::<Result<_>>()?)
            }
        };
        Ok(Self {
            file: file.clone(),
            key: key.clone(),
            key_span,
            span: value.span(),
            type_name: value.get_ref().type_str(),
            content: content.into(),
        })
    }

    pub fn key(&self) -> &str {
        &self.key
    }

    pub(super) fn content(&self) -> &Content {
        &self.content
    }

    pub fn is_table(&self) -> bool {
        matches!(self.content(), Content::Table(_))
    }

    pub fn is_list(&self) -> bool {
        matches!(self.content(), Content::List(_))
    }

    /// Returns the entries of a table, and fails for any other value.
    pub fn entries(&self) -> Result<&[Self]> {
        match self.content() {
            Content::Table(entries) => Ok(entries),
            _ => Err(self.wrong_type("a table", "{ key = \"value\" }")),
        }
    }

    /// Returns the first entry whose key is accepted. A value that is no table has none.
    pub fn find_entry(&self, accepts: impl Fn(&str) -> bool) -> Option<&Self> {
        match self.content() {
            Content::Table(entries) => entries.iter().find(|entry| accepts(entry.key())),
            _ => None,
        }
    }

    /// Returns the items of a list. Any other value counts as a list of one.
    pub fn items(&self) -> &[Self] {
        match self.content() {
            Content::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    /// Makes an error that points at the value.
    pub fn error(&self, problem: impl AsRef<str>, help: impl AsRef<str>) -> Error {
        self.file.error(self.span.clone(), problem.as_ref(), help.as_ref())
    }

    /// Makes an error that points at the key.
    pub fn key_error(&self, problem: impl AsRef<str>, help: impl AsRef<str>) -> Error {
        self.file.error(self.key_span.clone(), problem.as_ref(), help.as_ref())
    }

    /// Makes the error for a value of the right type that the key does not take.
    pub fn wrong_value(&self, text: &str, help: impl AsRef<str>) -> Error {
        self.error(format!("`{}` cannot be `{text}`", self.key), help)
    }

    pub fn wrong_type(&self, expected: &str, example: &str) -> Error {
        let problem = format!("`{}` must be {expected}; found {}", self.key, self.type_name);
        self.error(problem, format!("for example: {} = {example}", self.key))
    }

    /// Makes the error for a table that lacks a key.
    pub fn lacks(&self, key: &str, example: &str) -> Error {
        self.key_error(format!("`{}` has no `{key}`", self.key), format!("add {key} = {example}"))
    }

    /// Makes the error for a key that does not belong here. `why` reads on from the key's name.
    pub fn misplaced(&self, why: &str, help: &str) -> Error {
        self.key_error(format!("`{}` {why}", self.key), help)
    }
}

impl File {
    fn syntax_error(&self, error: &toml::de::Error) -> Error {
        if let Some(span) = syntax::too_deep_at(&self.text) {
            return self.too_deep(span);
        }
        let span = error.span().unwrap_or(0..0);
        let help = syntax::likely_remedy(&self.text, span.start);
        self.error(span, error.message(), help)
    }

    fn too_deep(&self, span: Range<usize>) -> Error {
        let problem = format!("this is nested deeper than the limit of {MAX_NESTING} levels");
        self.error(span, &problem, "check the brackets and the dots in keys")
    }

    fn error(&self, span: Range<usize>, problem: &str, help: &str) -> Error {
        let text: String = self.text.split_inclusive('\n').map(without_passwords).collect();
        let line = text.as_bytes().iter().take(span.start).filter(|byte| **byte == b'\n').count() + 1;
        let title = format!("{} line {line}: {:.MAX_PROBLEM$}", self.name, without_passwords(problem));
        let snippet = Snippet::source(&text).path(&self.name).annotation(AnnotationKind::Primary.span(span));
        let report =
            Level::ERROR.no_name().primary_title(title).element(snippet).element(Level::HELP.message(help));
        Error::invalid(Renderer::plain().render(&[report]))
    }
}
