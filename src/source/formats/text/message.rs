//! What SQL*Plus writes into a spool besides the rows.

use crate::error::Complaint;

/// The commands that a script for a spool has. After any other word, the prompt may have run into a row.
const COMMANDS: [&str; 17] = [
    "select",
    "with",
    "spool",
    "set",
    "col",
    "column",
    "alter",
    "exit",
    "quit",
    "prompt",
    "rem",
    "define",
    "whenever",
    "clear",
    "commit",
    "start",
    "disconnect",
];
const PROMPT: &str = "SQL>";

#[derive(Debug, PartialEq)]
pub enum Message {
    /// The line repeats a command, or says how long one took.
    Echo,
    /// The line has a prompt, and then something unknown.
    Prompt,
    Count(u64),
    Failure,
}

impl Message {
    /// Every row comes by here, so the first byte and the last decide for most.
    pub fn of(line: &str) -> Option<Self> {
        match line.trim_ascii_end().as_bytes() {
            [b'S' | b'O' | b'E', b'Q' | b'P' | b'R' | b'l', ..] | [.., b'd', b'.'] | [b'n', .., b'd'] => {
                Self::spelled(line.trim_ascii_end())
            }
            _ => None,
        }
    }

    fn spelled(line: &str) -> Option<Self> {
        let is_error = |(code, _): (&str, _)| {
            let number = code.strip_prefix("ORA-").or(code.strip_prefix("SP2-"));
            code == "ERROR" && line.len() == 6
                || code.starts_with("ERROR at line ")
                || number.is_some_and(|number| number.len() >= 4 && number.parse::<u32>().is_ok())
        };
        if line.starts_with(PROMPT) {
            let typed = line.rsplit(PROMPT).next().unwrap_or_default().trim_start();
            let word = typed.split([' ', '\t', ';']).next().unwrap_or_default().to_lowercase();
            let is_command = ["", "/"].contains(&word.as_str())
                || word.starts_with('@')
                || word.starts_with("--")
                || COMMANDS.contains(&word.as_str());
            Some(if is_command { Self::Echo } else { Self::Prompt })
        } else if line.starts_with("Elapsed: ") {
            Some(Self::Echo)
        } else if line.split_once(':').is_some_and(is_error) {
            Some(Self::Failure)
        } else if line == "no rows selected" {
            Some(Self::Count(0))
        } else {
            let count = line.strip_suffix(" rows selected.").or(line.strip_suffix(" row selected."))?;
            count.replace(',', "").parse().ok().map(Self::Count)
        }
    }
}

pub fn failure(line: u64, text: &str) -> Complaint {
    format!("line {line} is an error from Oracle, so rows may be missing: {:.200}", text.trim_end()).into()
}

pub fn prompt(line: u64) -> Complaint {
    Complaint::new(format!("line {line} has a prompt of SQL*Plus before what may be a row"))
        .with_remedy("run `sqlplus -s`, or pass over the line with `skip_lines` or `trailer_lines`")
}

/// The lines that come before the first line of a result.
#[derive(Default)]
pub struct Preamble {
    pub says_no_rows: bool,
    /// The number that the next line of a command would have.
    continues_as: Option<u32>,
}

impl Preamble {
    /// Whether this next line is part of the preamble.
    pub fn has(&mut self, line: u64, text: &str) -> Result<bool, Complaint> {
        let number = self.continues_as.take();
        match Message::of(text) {
            Some(Message::Failure) => {
                return Err(
                    failure(line, text).with_remedy("if it does no harm, pass over it with `skip_lines`")
                );
            }
            Some(Message::Count(0)) => self.says_no_rows = true,
            Some(Message::Echo) => self.continues_as = Some(2),
            Some(Message::Prompt) => {
                self.continues_as = Some(2);
                return Ok(false);
            }
            Some(Message::Count(_)) => return Ok(false),
            None => {
                let is_next = |number: &u32| format!("{text}  ").starts_with(&format!("{number:3}  "));
                self.continues_as = number.filter(is_next).map(|number| number + 1);
                return Ok(self.continues_as.is_some());
            }
        }
        Ok(true)
    }
}
