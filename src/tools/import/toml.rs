//! Pieces of TOML in which any name stays text.

fn string(text: &str) -> String {
    serde_json::Value::from(text).to_string().replace('\x7f', "\\u007f")
}

/// A string that reads back as `text`, on one line and with no variable in it.
pub fn quoted(text: &str) -> String {
    string(&text.replace("${", "${:-$}{"))
}

pub fn list(texts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    format!("[{}]", texts.into_iter().map(|text| quoted(text.as_ref())).collect::<Vec<_>>().join(", "))
}

/// Variables are not expanded in a key.
pub fn key(name: &str) -> String {
    let is_bare = name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    if is_bare && !name.is_empty() { name.to_owned() } else { string(name) }
}

/// A whole line.
pub fn comment(text: &str) -> String {
    format!("# {}\n", text.replace(char::is_control, " "))
}

/// `remark` may be empty.
pub fn line(name: &str, value: &str, remark: &str) -> String {
    let end = if remark.is_empty() { "\n".into() } else { format!("  {}", comment(remark)) };
    format!("{} = {value}{end}", key(name))
}
