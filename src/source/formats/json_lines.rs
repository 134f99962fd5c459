//! JSON Lines: an object on each line. Numbers never pass through a float.

use std::borrow::Cow;
use std::fmt;
use std::io::Read;

use bigdecimal::BigDecimal;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::named::{Kind, MAX_DEPTH, MAX_NAME, Named};
use crate::error::{Complaint, Result, Symptom};
use crate::model::Files;
use crate::source::records::Records;
use crate::source::sink::{Ask, Sink};

const SHAPE: &str = "JSON Lines has one whole object on each line";

pub fn read(bytes: &mut dyn Read, files: &Files, ask: Ask, sink: &mut dyn Sink) -> Result<()> {
    let mut records = Records::new(bytes, files.encoding.unwrap_or(encoding_rs::UTF_8));
    let mut rows = Named::new(ask, files.header.as_deref(), sink)?;
    let mut path = String::new();
    let refuse = |problem: Complaint, is_first_line: bool| {
        // A first line that never ends is likely to be a whole JSON document.
        if is_first_line && problem.symptom == Some(Symptom::LineTooLong) {
            ask.refuse(problem).with_remedy(SHAPE)
        } else {
            ask.refuse(problem)
        }
    };
    let mut is_first_line = true;
    while let Some(record) = records.next(None).map_err(|problem| refuse(problem, is_first_line))? {
        is_first_line = false;
        ask.interrupt.check()?;
        let line = record.line;
        // Files that were joined together repeat their byte-order mark.
        let text = record.text.trim_start_matches('\u{feff}').trim_end();
        if line > files.skip_lines.into() && !text.is_empty() {
            object(text, &mut path, 1, &mut rows)
                .map_err(|problem| ask.refuse(problem.about(format_args!("line {line}"))))?;
            rows.end_row(line)?;
        }
    }
    rows.finish(false, None)
}

/// `path` is the dotted name of the object with a dot after it, or empty.
fn object(text: &str, path: &mut String, depth: usize, rows: &mut Named) -> Result<(), Complaint> {
    let Members(members) = serde_json::from_str(text).map_err(|error| explain(text, &error))?;
    let start = path.len();
    for (Text(key), value) in members {
        path.push_str(&key);
        if path.len() > MAX_NAME {
            return Err(format!("has a key longer than the limit of {MAX_NAME} bytes").into());
        }
        let value = value.get();
        match value.as_bytes()[0] {
            b'{' | b'[' if depth == 1 && nesting(value) >= MAX_DEPTH => {
                return Err(format!("is nested deeper than the limit of {MAX_DEPTH} levels").into());
            }
            b'{' => {
                rows.put_nested(path, format_args!("is an object; name one of its keys, as in `{path}.key`"));
                path.push('.');
                object(value, path, depth + 1, rows)?;
            }
            b'[' => rows.put_list(path),
            b'"' => match serde_json::from_str(value) {
                Ok(Text(text)) => rows.put(path, Kind::Text, &text),
                Err(_) => rows.put(path, Kind::Flaw, "has an escape that is no character"),
            },
            b'n' => rows.put(path, Kind::Text, ""),
            b't' | b'f' => rows.put(path, Kind::Text, value),
            _ => rows.put(path, Kind::Number, &plain(value)),
        }
        path.truncate(start);
    }
    Ok(())
}

fn explain(text: &str, error: &serde_json::Error) -> Complaint {
    if text.trim_start().starts_with('[') {
        return Complaint::new(format!("starts an array, but {SHAPE}"))
            .with_remedy("convert it, for instance with `jq -c '.[]'`");
    }
    let message = error.to_string();
    let cause = message.rsplit_once(" at line").map_or(&*message, |(cause, _)| cause);
    match error.classify() {
        serde_json::error::Category::Eof => {
            Complaint::new("ends inside its object, so it is cut short or wrapped").with_remedy(SHAPE)
        }
        serde_json::error::Category::Data => Complaint::new("is no object").with_remedy(SHAPE),
        _ => Complaint::new(format!("is not valid JSON at byte {}: {cause}", error.column()))
            .with_remedy(SHAPE),
    }
}

/// How deeply this valid JSON is nested. The parser itself skips over raw values without a limit.
fn nesting(json: &str) -> usize {
    let mut bytes = json.bytes();
    let mut in_string = false;
    let mut depth = 0;
    let mut deepest = 0;
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
            (b'\\', _) => _ = bytes.next(),
            (b'"', _) => in_string = !in_string,
            (b'[' | b'{', false) => depth += 1,
            (b']' | b'}', false) => depth -= 1,
            _ => {}
        }
        deepest = depth.max(deepest);
    }
    deepest
}

/// Writes a number without its exponent. A huge number keeps it: that was a float which lost digits, and the exact
/// types reject it.
fn plain(number: &str) -> Cow<'_, str> {
    let Some((digits, exponent)) = number.split_once(['e', 'E']) else { return number.into() };
    let is_modest = digits.len() <= 100
        && exponent.parse::<i8>().is_ok()
        && number.parse::<f64>().is_ok_and(|size| size.abs() < 1e15);
    let exact = is_modest.then(|| number.parse::<BigDecimal>().ok()).flatten();
    exact.map_or(number.into(), |exact| exact.normalized().to_plain_string().into())
}

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// The members of an object. Unlike a map, this keeps a key that repeats.
struct Members<'a>(Vec<(Text<'a>, &'a RawValue)>);

impl<'a> Deserialize<'a> for Members<'a> {
    fn deserialize<D: Deserializer<'a>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_map(Self(Vec::new()))
    }
}

impl<'a> Visitor<'a> for Members<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use crate::source::formats::testing::{Sample, damage};

    const IN: Sample = Sample::named("in.jsonl");

    #[test]
    fn values_keep_their_digits_and_what_is_not_one_value_is_a_flaw() {
        for (json, cell) in [
            ("12345678901234567890.123456789010", "12345678901234567890.123456789010"),
            ("-1.25E-7", "-0.000000125"),
            ("1.5e3", "1500"),
            ("1.2345678901234568e+17", "1.2345678901234568e+17"),
            ("1e-999999999", "1e-999999999"),
            (r#""\"é\u001f\n\ud83c\udf33""#, "\"é\u{1f}\n🌳"),
            ("true", "true"),
            ("null", ""),
            (r#""\ud83c""#, "!has an escape that is no character"),
            ("[1]", "!is a list, not one value"),
            ("{}", "!is an object; name one of its keys, as in `a.key`"),
            (r#"1, "A": 1"#, "!comes more than once in its row"),
        ] {
            let line = format!(r#"{{"other": [{{}}], "a": {json}, "other": 2}}"#);
            assert_eq!(IN.read(line.as_bytes(), &["a"]).unwrap(), [cell], "{json}");
        }
        assert_eq!(
            IN.with("decimal = ','").read(br#"{"a":1.234,"b":"1.234"}"#, &["a", "b"]).unwrap(),
            ["1,234|1.234"]
        );
    }

    #[test]
    fn keys_come_in_any_order_and_may_be_dotted() {
        let text = "\u{feff}{\"ID\":1,\"to\":{\"zip\":9},\"x\":0}\r\n\n{}\n{\"to\":null,\"id\":2}\n{\"x\":1}\n{\"to\":[{\"zip\":9}]}";
        let found = IN.find(text.as_bytes(), &["to.zip", "id", "Id"]).unwrap();
        assert_eq!(found.rows, ["9|1|1", "|2|2", "||", "!is inside a list||"]);
        assert_eq!((found.lines, found.header.unread), (vec![1, 4, 5, 6], vec!["x".into(), "to".into()]));
        let all = IN.find(b"{\"a\":1}\n{\"b\":{\"c\":2}}", &[]).unwrap();
        assert_eq!(
            (all.header.names, all.rows),
            (vec!["a".into(), "b.c".into()], vec!["1|".into(), "|2".into()])
        );
    }

    #[test]
    fn a_key_that_no_row_has_refuses_unless_it_is_listed() {
        let text = "{\"id\":1,\"nmae\":2}\n".repeat(1500);
        IN.refuses(text.as_bytes(), &["id", "name"], "lacks the column `name`");
        let listed = IN.with("header = ['id', 'name']");
        assert_eq!(listed.read(text.as_bytes(), &["id", "name"]).unwrap(), vec!["1|"; 1500]);
        assert_eq!(IN.read((text + "{\"name\":3}").as_bytes(), &["id", "name"]).unwrap()[1500], "|3");
        assert_eq!([IN, listed].map(|sample| sample.header(b"\n", &["id"]).names.len()), [0, 1]);
    }

    #[test]
    fn other_shapes_and_sizes_are_refused_by_line() {
        let nested = |levels: usize| {
            format!("{{\"a\":\"[\\\"[\",\"b\":{}{}}}", "[".repeat(levels - 1), "]".repeat(levels - 1))
        };
        assert!(IN.read(nested(64).as_bytes(), &["a"]).is_ok());
        for (text, phrase) in [
            ("[\n{\"a\":1}\n]", "line 1 starts an array"),
            ("{\n\"a\":1\n}", "line 1 ends inside its object"),
            ("{\"a\":1}\n{\"a\":1", "line 2 ends inside its object"),
            ("{\"a\":1}{\"a\":2}", "line 1 is not valid JSON at byte 8"),
            ("{\"a\":NaN}", "not valid JSON"),
            ("7", "is no object"),
            (&nested(65), "limit of 64 levels"),
            (&format!("{{\"{}\":1}}", "k".repeat(1025)), "limit of 1024 bytes"),
            (&format!("[{}", "{},".repeat(2 << 20)), "one whole object on each line"),
        ] {
            IN.refuses(text.as_bytes(), &["a"], phrase);
        }
        IN.refuses(b"{\"a\":\"\xE9\"}", &["a"], "`encoding`");
        let titled = IN.with("encoding = 'latin1', skip_lines = 1");
        assert_eq!(titled.read(b"Sales\n{\"a\":\"\xE9\"}", &["a"]).unwrap(), ["é"]);
    }

    #[test]
    fn damage_never_panics() {
        let mut random = fastrand::Rng::with_seed(2);
        let text = br#"{"a":-1.5e-3,"b":{"c":["\u00e9",{}]},"d":null}"#;
        assert!(
            (0..500).filter(|_| IN.read(&damage(text, &mut random), &["a", "b.c"]).is_ok()).count() < 250
        );
    }
}
