//! Gives the text of a value, with `${NAME}` and `${NAME:-default}` filled in.
//!
//! That happens after the TOML is parsed, so a variable's value cannot add keys.

use std::collections::HashMap;

use super::node::{Content, Node};
use crate::error::Result;
use crate::secret;

pub type Variables = HashMap<String, String>;

/// A draft starts a value with this where the user has to choose it. A file that still has one is refused.
pub const UNCHOSEN: &str = "CHOOSE: ";

/// One value may have this many bytes, once its variables are filled in.
const MAX_TEXT: usize = 64 * 1024;

impl Node {
    /// Reads a string. Any password in it is remembered, so that messages can mask it.
    pub fn text(&self, variables: &Variables) -> Result<String> {
        let Content::Text(written) = self.content() else {
            return Err(self.wrong_type("text in quotes", "\"...\""));
        };
        if let Some(choices) = written.strip_prefix(UNCHOSEN) {
            let problem =
                format!("`{}` has yet to be chosen, since the draft's samples do not show it", self.key());
            return Err(self.error(problem, format!("write {choices} in its place")));
        }
        let is_url = self.key() == "url";
        let mut text = String::new();
        let mut rest = written.as_str();
        while text.len() <= MAX_TEXT
            && let Some((before, after)) = rest.split_once("${")
        {
            let Some((reference, after)) = after.split_once('}') else {
                return Err(self.error("a `${` is not closed", "write ${NAME} or ${NAME:-default}"));
            };
            let (name, value) = self.look_up(reference, variables)?;
            if !is_url && secret::is_secret(name, value) {
                secret::remember(secret::password_in(value).unwrap_or(value));
            }
            text.push_str(before);
            text.push_str(value);
            rest = after;
        }
        if text.len() + rest.len() > MAX_TEXT {
            let help = format!("the limit is {} KiB, with its variables filled in", MAX_TEXT >> 10);
            return Err(self.key_error(format!("`{}` is too long", self.key()), help));
        }
        text.push_str(rest);
        if is_url {
            secret::remember_password(secret::password_in(&text).unwrap_or_default());
        }
        Ok(text)
    }

    /// Reads a string, a number, a boolean or a date as text, so that a variable can stand for any of them.
    pub fn scalar(&self, variables: &Variables) -> Result<String> {
        match self.content() {
            Content::Integer(Some(number)) => Ok(number.to_string()),
            Content::Integer(None) => Err(self.error("this number is too large", "use a smaller one")),
            Content::Other(text) => Ok(text.clone()),
            Content::Text(_) | Content::List(_) | Content::Table(_) => self.text(variables),
        }
    }

    /// Tells whether the string, as it is written, refers to this variable.
    pub fn uses(&self, variable: &str) -> bool {
        let Content::Text(written) = self.content() else { return false };
        written.contains(&format!("${{{variable}}}")) || written.contains(&format!("${{{variable}:-"))
    }

    /// Returns the name and the value for `NAME` or `NAME:-default`.
    fn look_up<'a>(&self, reference: &'a str, variables: &'a Variables) -> Result<(&'a str, &'a str)> {
        if let Some((name, default)) = reference.split_once(":-") {
            let given = variables.get(name).filter(|value| !value.is_empty());
            return Ok((name, given.map_or(default, String::as_str)));
        }
        let name = reference;
        let Some(value) = variables.get(name) else {
            let help =
                format!("pass --var {name}=value, set it in the environment, or write ${{{name}:-default}}");
            return Err(self.error(format!("the variable `{name}` is not set"), help));
        };
        Ok((name, value))
    }
}
