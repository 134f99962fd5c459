//! Text with `{date}` or `{date:FORMAT}` where the business day goes. `{date+1}` is the day after it.

use std::fmt::Write;

use chrono::{NaiveDate, TimeDelta};

use super::FIRST_DAY;

const MAX_SHIFT: u16 = 366;

#[derive(Clone, Debug, Default)]
pub struct DayTemplate(Vec<Part>);

#[derive(Clone, Debug)]
enum Part {
    Text(String),
    Date { shift: TimeDelta, format: String },
}

impl DayTemplate {
    /// In the template, `{{` stands for a brace. An error says what to write instead.
    pub fn parse(template: &str) -> Result<Self, String> {
        let mut parts = Vec::new();
        let mut rest = template;
        while let Some((text, after)) = rest.split_once('{') {
            parts.push(Part::Text(text.to_owned()));
            if let Some(after) = after.strip_prefix('{') {
                parts.push(Part::Text("{".into()));
                rest = after;
                continue;
            }
            let (inside, after) =
                after.split_once('}').ok_or("a `{` is not closed; write `{{` for the brace itself")?;
            parts.push(date(inside)?);
            rest = after;
        }
        parts.push(Part::Text(rest.to_owned()));
        Ok(Self(parts))
    }

    /// Makes a template that gives this very text on every day, even if it has braces.
    pub fn literal(text: &str) -> Self {
        Self(vec![Part::Text(text.to_owned())])
    }

    pub fn is_dated(&self) -> bool {
        self.0.iter().any(|part| matches!(part, Part::Date { .. }))
    }

    pub fn on(&self, day: NaiveDate) -> String {
        let parts = self.0.iter().map(|part| match part {
            Part::Text(text) => text.clone(),
            Part::Date { shift, format } => (day + *shift).format(format).to_string(),
        });
        parts.collect()
    }
}

fn date(inside: &str) -> Result<Part, String> {
    let unknown =
        || format!("write `{{date}}`, `{{date-1}}` or `{{date:%Y%m%d}}` in place of `{{{inside}}}`");
    let (day, format) = inside.split_once(':').unwrap_or((inside, "%Y-%m-%d"));
    let days = match day.replace(' ', "").strip_prefix("date").ok_or_else(unknown)? {
        "" => 0,
        shift if shift.starts_with(['+', '-']) => shift.parse::<i16>().map_err(|_| unknown())?,
        _ => return Err(unknown()),
    };
    if days.unsigned_abs() > MAX_SHIFT {
        return Err(format!("a day may be shifted by at most {MAX_SHIFT} days"));
    }
    // Without a directive, as in YYYYMMDD, every day would have the same text.
    if !format.contains('%') || write!(String::new(), "{}", FIRST_DAY.format(format)).is_err() {
        return Err(format!("`{format}` is not a strftime format for a day, such as %Y%m%d"));
    }
    Ok(Part::Date { shift: TimeDelta::days(days.into()), format: format.to_owned() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_day_may_be_shifted() {
        let template = DayTemplate::parse("{date+1}/{date - 1:%Y%m%d}/{date:%-d}").unwrap();
        assert_eq!(template.on("2024-02-29".parse().unwrap()), "2024-03-01/20240228/29");
    }

    #[test]
    fn mistakes_are_errors() {
        for template in [
            "{day}",
            "{date",
            "{date:}",
            "{date:%Q}",
            "{date:%H}",
            "{date:YYYYMMDD}",
            "{date1}",
            "{date+}",
            "{date+400}",
        ] {
            assert!(DayTemplate::parse(template).is_err(), "{template}");
        }
    }
}
