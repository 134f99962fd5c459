//! Reads the variables of `--var` and `--var-file`.
//!
//! The dotenv crates expand `$` and `\` in values, which would change passwords and paths, and quote lines in errors.

use std::path::Path;

use crate::error::{Complaint, ErrorKind, Result};
use crate::model::read_text;

type Variable = (String, String);

const CURLY_QUOTES: [char; 5] = ['“', '”', '„', '‘', '’'];

pub fn of_flag(text: &str) -> Result<Variable, &'static str> {
    let pair = text.split_once('=').filter(|(name, _)| !name.is_empty());
    pair.map(|(name, value)| (name.to_owned(), value.to_owned())).ok_or("write NAME=value")
}

pub fn read_file(path: &Path) -> Result<Vec<Variable>> {
    let text = read_text(path).map_err(|error| error.during("--var-file"))?;
    parse(&text).map_err(|(line, problem)| {
        problem.about(format_args!("{} line {line}:", path.display())).into_error(ErrorKind::Invalid)
    })
}

/// Fails with the number of a line and its problem. Any part of a line may be a secret, so a problem quotes none.
fn parse(text: &str) -> Result<Vec<Variable>, (usize, Complaint)> {
    let lines = text.lines().flat_map(|line| line.split('\r'));
    // Files that were joined have a byte-order mark in the middle.
    let lines = (1..).zip(lines.map(|line| line.trim_start_matches('\u{feff}').trim()));
    let settings = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
    settings.map(|(number, line)| variable(line).map_err(|problem| (number, problem))).collect()
}

fn variable(line: &str) -> Result<Variable, Complaint> {
    if line.contains(|letter: char| letter.is_control() && letter != '\t') {
        return Err(
            Complaint::new("it has a control character").with_remedy("save the file as plain UTF-8 text")
        );
    }
    let (name, value) = line.split_once('=').ok_or_else(|| {
        Complaint::new("there is no `=`").with_remedy("write NAME=value, or start a comment with #")
    })?;
    match name.split_whitespace().collect::<Vec<_>>()[..] {
        [name] | ["export", name]
            if name.chars().all(|letter| letter.is_alphanumeric() || "_-.".contains(letter)) =>
        {
            Ok((name.to_owned(), unquoted(value)?.to_owned()))
        }
        _ => Err("before the `=` there must be one name, of letters, digits, `_`, `-` and `.`".into()),
    }
}

fn unquoted(value: &str) -> Result<&str, Complaint> {
    let trimmed = value.trim_start();
    match trimmed.chars().next() {
        Some(quote @ ('"' | '\'')) => {
            let (inside, rest) =
                trimmed[1..].split_once(quote).ok_or("its quote is not closed on this line")?;
            match rest.trim_start().chars().next() {
                None | Some('#') => Ok(inside),
                Some(_) => Err(Complaint::new("text follows the closing quote")
                    .with_remedy("put a value that has quotes in those of the other kind")),
            }
        }
        Some(quote) if CURLY_QUOTES.contains(&quote) => {
            Err("write straight quotes in place of the curly ones".into())
        }
        Some('#')
            if trimmed.len() < value.len()
                && trimmed[1..].starts_with(|next: char| !next.is_whitespace()) =>
        {
            Err(Complaint::new("this `#` may start the value or a comment")
                .with_remedy("put the value in quotes"))
        }
        _ => {
            let mut signs = value.match_indices('#').map(|(at, _)| &value[..at]);
            Ok(signs.find(|before| before.ends_with(char::is_whitespace)).unwrap_or(value).trim())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_read_as_people_type_it() {
        for (line, value) in [
            ("A=b c", "b c"),
            ("  export A = b \t# why", "b"),
            ("\u{feff}A\u{a0}=\u{a0}b\u{a0}", "b"),
            ("A=", ""),
            ("A= # none yet", ""),
            ("A=#b#c=d", "#b#c=d"),
            ("A=' b # \"c\" ' # why", " b # \"c\" "),
            (r#"A="C:\new\$HOME\""#, r"C:\new\$HOME\"),
            ("A=O'Hare ${B}", "O'Hare ${B}"),
        ] {
            for end in ["\n", "\r\n", "\r"] {
                let text = ["# Z=1", "", line, " "].join(end);
                assert_eq!(parse(&text), Ok(vec![("A".into(), value.into())]), "{text:?}");
            }
        }
    }

    #[test]
    fn a_doubtful_line_is_refused_with_its_number_and_the_cause() {
        for (line, cause) in [
            ("A: b", "no `=`"),
            ("=b", "one name"),
            ("my name=b", "one name"),
            ("\"A=b\"", "one name"),
            ("A=\"b", "not closed"),
            (r#"A="b\"c""#, "closing quote"),
            ("A=“b”", "straight quotes"),
            ("A = #b", "in quotes"),
            ("A\0=\0b\0", "UTF-8"),
        ] {
            let (number, problem) = parse(&format!("Z=1\r\n\r\n{line}\r\n")).unwrap_err();
            assert!(number == 3 && problem.to_string().contains(cause), "{line}: {number}, {problem}");
        }
    }
}
