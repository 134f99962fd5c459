//! Writes a warehouse file with comments, by way of `toml_edit`. Any name or text in it reads back as it was given.

use std::fmt;
use std::ops::AddAssign;

use chrono::{NaiveDateTime, NaiveTime};
pub use toml_edit::Value;
use toml_edit::{DocumentMut, Item, Key, Table};
use toml_writer::{ToTomlValue, TomlStringBuilder};

/// Makes a string in which nothing is taken for a variable.
pub fn quoted(text: &str) -> Value {
    let text = text.replace("${", "${:-$}{");
    // Left to itself, `toml_edit` would spread a text with a line break over several lines.
    let on_one_line = TomlStringBuilder::new(&text).as_basic().to_toml_value();
    on_one_line.parse().expect("a string that toml_writer wrote is TOML")
}

pub fn list(texts: impl IntoIterator<Item = impl AsRef<str>>) -> Value {
    texts.into_iter().map(|text| quoted(text.as_ref())).collect()
}

pub fn inline<'a>(entries: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    entries.into_iter().collect()
}

/// Makes a date, with its time unless that is midnight.
pub fn moment(moment: NaiveDateTime) -> Value {
    let text = if moment.time() == NaiveTime::MIN { moment.date().to_string() } else { moment.to_string() };
    // TOML has no dates past the year 9999.
    text.parse().unwrap_or_else(|_| quoted(&text))
}

/// Makes a key. Variables are not expanded in keys, so it needs no escape for them.
pub fn key(name: &str) -> Key {
    Key::new(name)
}

/// Some lines of a table's body, in order.
#[derive(Clone, Default)]
pub struct Lines(Vec<Line>);

#[derive(Clone)]
enum Line {
    Comment(String),
    Entry { key: String, value: Box<Value>, remark: String },
}

/// Makes a line that is only a comment.
pub fn comment(text: &str) -> Lines {
    Lines(vec![Line::Comment(text.to_owned())])
}

/// Makes the line `name = value`. Unless `remark` is empty, it follows as a comment.
pub fn line(name: &str, value: &Value, remark: &str) -> Lines {
    Lines(vec![Line::Entry { key: name.to_owned(), value: value.clone().into(), remark: remark.to_owned() }])
}

impl AddAssign<&Self> for Lines {
    fn add_assign(&mut self, more: &Self) {
        self.0.extend_from_slice(&more.0);
    }
}

impl Extend<Self> for Lines {
    fn extend<I: IntoIterator<Item = Self>>(&mut self, more: I) {
        self.0.extend(more.into_iter().flat_map(|lines| lines.0));
    }
}

impl FromIterator<Self> for Lines {
    fn from_iter<I: IntoIterator<Item = Self>>(all: I) -> Self {
        Self(all.into_iter().flat_map(|lines| lines.0).collect())
    }
}

/// A file that is written from top to bottom.
#[derive(Default)]
pub struct File {
    document: DocumentMut,
    table_count: isize,
    /// `toml_edit` keeps comments and blank lines with the key or the table after them. These still wait for one.
    pending: String,
}

impl File {
    pub fn blank_line(&mut self) {
        self.pending.push('\n');
    }

    pub fn comment(&mut self, text: &str) {
        self.pending += &as_comment(text);
        self.pending.push('\n');
    }

    /// Adds the table at `path`, which must come before any table within it. `remark` follows its header.
    pub fn table(&mut self, path: &[&str], remark: &str, lines: &Lines) {
        let mut table = Table::new();
        table.decor_mut().set_prefix(std::mem::take(&mut self.pending));
        table.decor_mut().set_suffix(at_end_of_line(remark));
        table.set_position(Some(self.table_count));
        self.table_count += 1;
        for line in &lines.0 {
            match line {
                Line::Comment(text) => self.comment(text),
                Line::Entry { key, value, remark } => {
                    let mut key = Key::new(key);
                    key.leaf_decor_mut().set_prefix(std::mem::take(&mut self.pending));
                    let value = value.clone().decorated(" ", at_end_of_line(remark));
                    table.insert_formatted(&key, Item::Value(value));
                }
            }
        }
        let (name, outer) = path.split_last().expect("a table has a name");
        let mut parent = self.document.as_table_mut();
        for name in outer {
            parent = parent.entry(name).or_insert_with(without_header).as_table_mut().expect("it is a table");
        }
        parent.insert(name, Item::Table(table));
    }
}

impl fmt::Display for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.document, self.pending)
    }
}

/// Makes a table that only holds others, as `fact` does in `[fact.sales]`.
fn without_header() -> Item {
    let mut table = Table::new();
    table.set_implicit(true);
    Item::Table(table)
}

/// A line break would end the comment, and TOML allows hardly any other control character in one.
fn as_comment(text: &str) -> String {
    if text.is_empty() { "#".into() } else { format!("# {}", text.replace(char::is_control, " ")) }
}

fn at_end_of_line(remark: &str) -> String {
    if remark.is_empty() { String::new() } else { format!("  {}", as_comment(remark)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tables_and_comments_stay_in_the_order_in_which_they_are_written() {
        let mut keys = comment("above");
        keys += &line("key", &list(["a", "b"]), "beside");
        keys += &line("x y", &inline([("scd", 2.into()), ("type", quoted("int"))]), "");
        keys += &comment("below");
        let mut file = File::default();
        file.comment("first");
        file.table(&["fact", "a.b"], "why", &keys);
        file.blank_line();
        file.table(&["dimension", "d"], "", &Lines::default());
        file.table(&["fact", "a.b", "columns"], "", &comment("last"));
        let expected = r#"# first
[fact."a.b"]  # why
# above
key = ["a", "b"]  # beside
"x y" = { scd = 2, type = "int" }
# below

[dimension.d]
[fact."a.b".columns]
# last
"#;
        assert_eq!(file.to_string(), expected);
    }

    #[test]
    fn any_text_reads_back_from_one_line() {
        for text in ["", "a\nb = 1", "\"'\\", "\t\r\0\u{7f}\u{1b}", "é # 東", "'''"] {
            let mut file = File::default();
            file.table(&[text], text, &line(text, &quoted(text), text));
            let written = file.to_string();
            assert_eq!(written.lines().count(), 2, "{written}");
            let read: ::toml::Table = written.parse().unwrap();
            assert_eq!(read[text][text].as_str(), Some(text));
        }
    }
}
