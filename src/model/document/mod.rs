//! Reads TOML key by key, expands variables, and points at the line of whatever is wrong.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use toml::de::{DeTable, DeValue};

use super::keys::{FLAGS, Keys, names};
use crate::error::{Error, Result};
use crate::secret::{self, without_passwords};

const MAX_FILE: usize = 4 * 1024 * 1024;
/// Of one value, with its variables expanded.
const MAX_TEXT: usize = 64 * 1024;
/// The TOML parser's own limit.
const MAX_NESTING: usize = 80;
/// A problem may quote a key of any length.
const MAX_PROBLEM: usize = 500;

const URL: &str = "url";

pub type Variables = HashMap<String, String>;

/// The candidate that `word` is probably a slip for.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let scored = candidates.into_iter().map(|name| (strsim::jaro_winkler(&word, &name.to_lowercase()), name));
    scored.filter(|(score, _)| *score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name)
}

/// Suggests the closest of `candidates`, or lists them.
pub fn advice<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str> + Clone) -> String {
    let all: Vec<_> = candidates.clone().into_iter().map(|name| format!("`{name}`")).collect();
    match closest(word, candidates) {
        Some(name) => format!("did you mean `{name}`?"),
        None if all.is_empty() => "there is none to choose from".into(),
        None => format!("choose from {}", all.join(", ")),
    }
}

/// A file of settings, which is small.
pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    read_up_to(path, MAX_FILE)
}

fn read_up_to(path: &Path, limit: usize) -> Result<Vec<u8>> {
    let (shown, mut bytes) = (path.display(), Vec::new());
    match File::open(path).and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes)) {
        Ok(length) if length <= limit => Ok(bytes),
        Ok(_) => Err(Error::invalid(format!("{shown} is larger than the limit of {} MiB", limit >> 20))),
        Err(error) => Err(Error::invalid(format!("cannot read {shown}: {error}"))),
    }
}

/// Without its byte-order mark.
/// Starts a value that a draft leaves to the user. Nothing reads such a file.
pub const UNCHOSEN: &str = "CHOOSE: ";

pub fn read_text(path: &Path) -> Result<String> {
    read_text_up_to(path, MAX_FILE)
}

pub fn read_text_up_to(path: &Path, limit: usize) -> Result<String> {
    let shown = path.display();
    match encoding_rs::UTF_8.decode(&read_up_to(path, limit)?) {
        (text, _, false) => Ok(text.into_owned()),
        (text, _, true) => {
            let line =
                text.lines().take_while(|line| !line.contains(char::REPLACEMENT_CHARACTER)).count() + 1;
            Err(Error::invalid(format!("{shown} line {line} is not UTF-8; save the file as UTF-8")))
        }
    }
}

#[derive(Clone, Copy)]
pub struct Document<'a> {
    pub name: &'a str,
    pub text: &'a str,
    pub variables: &'a Variables,
}

impl<'a> Document<'a> {
    pub fn parse(self) -> Result<DeValue<'a>> {
        DeTable::parse(self.text).map(|table| DeValue::Table(table.into_inner())).map_err(|error| {
            let span = error.span().unwrap_or(0..0);
            if error.message().contains("recurs") {
                let problem = format!("this is nested deeper than the limit of {MAX_NESTING} levels");
                return self.error(span, &problem, "check the brackets and the dots in keys");
            }
            let help = likely_cause(self.text, span.start);
            self.error(span, error.message(), help)
        })
    }

    pub fn root(self, value: &'a DeValue<'a>) -> Node<'a> {
        Node { document: self, key: "", key_span: 0..0, span: 0..0, value }
    }

    fn error(self, span: Range<usize>, problem: &str, help: &str) -> Error {
        let text: String = self.text.split_inclusive('\n').map(without_passwords).collect();
        let line = text.as_bytes().iter().take(span.start).filter(|byte| **byte == b'\n').count() + 1;
        let title = format!("{} line {line}: {:.MAX_PROBLEM$}", self.name, without_passwords(problem));
        let snippet = Snippet::source(&text).path(self.name).annotation(AnnotationKind::Primary.span(span));
        let report =
            Level::ERROR.no_name().primary_title(title).element(snippet).element(Level::HELP.message(help));
        Error::invalid(Renderer::plain().render(&[report]))
    }
}

/// Of a mistake in the TOML at this byte, by what editors do to a line.
fn likely_cause(text: &str, at: usize) -> &'static str {
    let (before, after) = text.split_at_checked(at).unwrap_or_default();
    let before = before.rsplit('\n').next().unwrap_or_default();
    let line = format!("{before}{}", after.lines().next().unwrap_or_default());
    if line.contains('\r') {
        "save the file with LF or CRLF line ends"
    } else if before.contains('\\') {
        "put a Windows path in single quotes, or write it with /"
    } else if line.contains(['“', '”', '„', '‘', '’']) {
        "write straight quotes in place of the curly ones"
    } else if line.contains(['\u{a0}', '\u{202f}', '\u{3000}']) {
        "write a plain space in place of the no-break or wide one"
    } else {
        "this is not valid TOML"
    }
}

/// A value, and the key that it stands under.
#[derive(Clone)]
pub struct Node<'a> {
    document: Document<'a>,
    pub key: &'a str,
    key_span: Range<usize>,
    span: Range<usize>,
    value: &'a DeValue<'a>,
}

impl<'a> Node<'a> {
    pub fn error(&self, problem: impl AsRef<str>, help: impl AsRef<str>) -> Error {
        self.document.error(self.span.clone(), problem.as_ref(), help.as_ref())
    }

    pub fn key_error(&self, problem: impl AsRef<str>, help: impl AsRef<str>) -> Error {
        self.document.error(self.key_span.clone(), problem.as_ref(), help.as_ref())
    }

    fn expected(&self, what: &str, example: &str) -> Error {
        let problem = format!("`{}` must be {what}; found {}", self.key, self.value.type_str());
        self.error(problem, format!("for example: {} = {example}", self.key))
    }

    pub fn is_table(&self) -> bool {
        self.value.is_table()
    }

    /// The entries of a table whose keys are the user's own names.
    pub fn entries(&self) -> Result<Vec<Node<'a>>> {
        let table = self.value.as_table().ok_or_else(|| self.expected("a table", "{ key = \"value\" }"))?;
        let entry = |(key, value): (&'a toml::Spanned<_>, &'a toml::Spanned<DeValue<'a>>)| Node {
            document: self.document,
            key: AsRef::<str>::as_ref(key.get_ref()),
            key_span: key.span(),
            span: value.span(),
            value: value.get_ref(),
        };
        Ok(table.iter().map(entry).collect())
    }

    /// A table of `known` keys.
    pub fn section(&self, known: &[&str]) -> Result<Section<'a>> {
        let entries = self.entries()?;
        match entries.iter().find(|entry| !known.contains(&entry.key)) {
            Some(entry) => Err(entry
                .key_error(format!("unknown key `{}`", entry.key), advice(entry.key, known.iter().copied()))),
            None => Ok(Section { node: self.clone(), entries }),
        }
    }

    /// The same for a table of the warehouse file.
    pub fn table(&self, keys: &Keys) -> Result<Section<'a>> {
        self.section(&names(keys.iter()))
    }

    /// The items of a list. A lone value is a list of one.
    pub fn items(&self) -> Vec<Node<'a>> {
        match self.value.as_array() {
            Some(items) => items
                .iter()
                .map(|item| Node { span: item.span(), value: item.get_ref(), ..self.clone() })
                .collect(),
            None => vec![self.clone()],
        }
    }

    pub fn is_list(&self) -> bool {
        self.value.is_array()
    }

    /// Text, with its variables expanded. That happens after parsing, so a value cannot add keys.
    pub fn text(&self) -> Result<String> {
        let mut rest = self.value.as_str().ok_or_else(|| self.expected("text in quotes", "\"...\""))?;
        if let Some(choices) = rest.strip_prefix(UNCHOSEN) {
            let problem =
                format!("`{}` has yet to be chosen, since the draft's samples do not show it", self.key);
            return Err(self.error(problem, format!("write {choices} in its place")));
        }
        let mut text = String::new();
        while text.len() <= MAX_TEXT
            && let Some((before, after)) = rest.split_once("${")
        {
            let unclosed = || self.error("a `${` is not closed", "write ${NAME} or ${NAME:-default}");
            let (inside, after) = after.split_once('}').ok_or_else(unclosed)?;
            let (name, default) =
                inside.split_once(":-").map_or((inside, None), |(name, or)| (name, Some(or)));
            let given = self.document.variables.get(name).map(String::as_str);
            let value = given.filter(|value| !value.is_empty() || default.is_none()).or(default);
            let help =
                format!("pass --var {name}=value, set it in the environment, or write ${{{name}:-default}}");
            let value = value.ok_or_else(|| self.error(format!("the variable `{name}` is not set"), help))?;
            if self.key != URL && secret::is_secret(name, value) {
                secret::remember(secret::password_in(value).unwrap_or(value));
            }
            text.push_str(before);
            text.push_str(value);
            rest = after;
        }
        if text.len() + rest.len() > MAX_TEXT {
            let help = format!("the limit is {} KiB, with its variables filled in", MAX_TEXT >> 10);
            return Err(self.key_error(format!("`{}` is too long", self.key), help));
        }
        text.push_str(rest);
        if self.key == URL {
            secret::remember_password(secret::password_in(&text).unwrap_or_default());
        }
        Ok(text)
    }

    /// Whether the text, as it is written, has this variable.
    pub fn uses(&self, variable: &str) -> bool {
        let written = self.value.as_str().unwrap_or_default();
        written.contains(&format!("${{{variable}}}")) || written.contains(&format!("${{{variable}:-"))
    }

    /// A number, a boolean, a date or text, as text: a variable can then stand for any of them.
    pub fn scalar(&self) -> Result<String> {
        match self.value {
            DeValue::Integer(number) => Ok(i64::from_str_radix(number.as_str(), number.radix())
                .map_err(|_| self.error("this number is too large", "use a smaller one"))?
                .to_string()),
            DeValue::Float(number) => Ok(number.as_str().to_owned()),
            DeValue::Boolean(flag) => Ok(flag.to_string()),
            DeValue::Datetime(moment) => Ok(moment.to_string().replace('T', " ")),
            _ => self.text(),
        }
    }

    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T> {
        let text = self.scalar()?;
        let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text.trim()));
        found.map(|(_, choice)| *choice).ok_or_else(|| {
            let names = choices.iter().map(|(name, _)| *name);
            self.error(format!("`{}` cannot be `{text}`", self.key), advice(&text, names))
        })
    }

    pub fn flag(&self) -> Result<bool> {
        self.choice(&FLAGS)
    }

    pub fn number(&self, range: std::ops::RangeInclusive<u32>) -> Result<u32> {
        let text = self.scalar()?;
        text.parse().ok().filter(|number| range.contains(number)).ok_or_else(|| {
            let help = format!("use a whole number from {} to {}", range.start(), range.end());
            self.error(format!("`{}` cannot be `{text}`", self.key), help)
        })
    }
}

#[derive(Clone)]
pub struct Section<'a> {
    pub node: Node<'a>,
    entries: Vec<Node<'a>>,
}

impl<'a> Section<'a> {
    pub fn get(&self, key: &str) -> Option<&Node<'a>> {
        self.entries.iter().find(|entry| entry.key == key)
    }

    /// With the other's keys where it has none of its own.
    pub fn or(mut self, defaults: Self) -> Self {
        self.entries.extend(defaults.entries);
        self
    }

    /// Fails if it has one of these keys.
    pub fn forbid(&self, keys: &[&str], why: &str, help: &str) -> Result<()> {
        let found = self.entries.iter().find(|entry| keys.contains(&entry.key));
        found.map_or(Ok(()), |entry| Err(entry.key_error(format!("`{}` {why}", entry.key), help)))
    }

    pub fn need(&self, key: &str, example: &str) -> Result<&Node<'a>> {
        self.get(key).ok_or_else(|| {
            self.node
                .key_error(format!("`{}` has no `{key}`", self.node.key), format!("add {key} = {example}"))
        })
    }

    pub fn read<T>(&self, key: &str, read: impl FnOnce(&Node<'a>) -> Result<T>) -> Result<Option<T>> {
        self.get(key).map(read).transpose()
    }

    /// The items of a list that may be left out.
    pub fn items(&self, key: &str) -> Vec<Node<'a>> {
        self.get(key).map(Node::items).unwrap_or_default()
    }

    /// The entries of a table that may be left out.
    pub fn entries(&self, key: &str) -> Result<Vec<Node<'a>>> {
        Ok(self.read(key, Node::entries)?.unwrap_or_default())
    }
}
