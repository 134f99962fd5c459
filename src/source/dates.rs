//! Dates and times as people write them, in the warehouse's zone. Nothing ambiguous is guessed.

use std::sync::LazyLock;

use chrono::{Datelike, NaiveDate, NaiveDateTime, NaiveTime, Timelike};

use super::cell::{Convention, Shown, Spelling};
use crate::error::Complaint;
use crate::model::{CENTURY_STARTS, ColumnType, DateFormat, Moment, Value, Written};

static DAYS: LazyLock<[DateFormat; 8]> = LazyLock::new(|| {
    ["%Y-%m-%d", "%d.%m.%Y", "%d-%B-%Y", "%Y/%m/%d", "%Y.%m.%d", "%d %B %Y", "%B %d, %Y", "%Y%m%d"]
        .map(DateFormat::known)
});
/// These formats come in pairs, one with the day first and one with the month first.
static EITHER_ORDER: LazyLock<[[DateFormat; 2]; 2]> = LazyLock::new(|| {
    [["%d/%m/%Y", "%m/%d/%Y"], ["%d-%m-%Y", "%m-%d-%Y"]].map(|pair| pair.map(DateFormat::known))
});

pub fn parse_temporal(
    text: &str,
    kind: ColumnType,
    spelling: &Spelling,
) -> Result<(Value<'static>, Shown), Complaint> {
    let reader = DateReader { text, kind, spelling };
    let (Moment { local, pass }, convention) =
        if spelling.dates.formats.is_empty() { reader.usual()? } else { (reader.declared()?, None) };
    let shown = Shown { convention, ..Shown::default() };
    match local.nanosecond() {
        _ if kind != ColumnType::Timestamp => Ok((Value::Date(local.date()), shown)),
        1_000_000_000.. => Err("is a leap second, which a timestamp cannot hold".into()),
        nanoseconds if nanoseconds % 1000 != 0 => Err("is finer than microseconds".into()),
        _ => Ok((Value::Timestamp(local), Shown { pass, ..shown })),
    }
}

#[derive(Clone, Copy)]
struct DateReader<'a> {
    text: &'a str,
    kind: ColumnType,
    spelling: &'a Spelling<'a>,
}

impl<'a> DateReader<'a> {
    fn written(self, format: &DateFormat) -> Option<Written<'a>> {
        format.read(self.text, self.spelling.dates.century_starts.unwrap_or(CENTURY_STARTS))
    }

    /// A day that has a zone but no time, as XML's dates may, is that day anywhere.
    fn moment(self, written: Written) -> Result<Moment, Complaint> {
        let is_mere_day = !written.has_time && self.kind != ColumnType::Timestamp;
        let written = if is_mere_day { written.without_zone() } else { written };
        written.moment_in(self.spelling.zone)
    }

    /// Reads the text by the source's `date_format`. In a format with a type for dates, those stand among the texts in
    /// the ISO form, which is accepted too.
    fn declared(self) -> Result<Moment, Complaint> {
        let formats = &self.spelling.dates.formats;
        let is_iso = self.spelling.is_typed && self.text.get(..10).and_then(Value::iso_date).is_some();
        let mut readings =
            formats.iter().chain(is_iso.then(|| &DAYS[0])).filter_map(|format| self.written(format));
        let Some(first) = readings.next() else {
            let formats: Vec<_> = formats.iter().map(|format| format.text.as_str()).collect();
            return Err(format!("is not a real date in the `date_format` {}", formats.join(" or ")).into());
        };
        let moment = self.moment(first)?;
        let mut others = readings.filter_map(|other| self.moment(other).ok());
        match others.find(|other| other.local != moment.local) {
            Some(other) => Err(format!(
                "is ambiguous: by its `date_format` it is {}, and it may also be {}",
                moment.local, other.local
            )
            .into()),
            None => Ok(moment),
        }
    }

    fn usual(self) -> Result<(Moment, Option<Convention>), Complaint> {
        if let Some(local) = clean(self.text) {
            return Ok((local.into(), None));
        }
        if let Some(written) = DAYS.iter().find_map(|format| self.written(format)) {
            return Ok((self.moment(written)?, None));
        }
        let mut pairs = EITHER_ORDER.iter().map(|pair| pair.each_ref().map(|format| self.written(format)));
        let (written, is_day_first) = match pairs.find(|pair| *pair != [None, None]).unwrap_or_default() {
            [Some(one), Some(other)] if one == other => return Ok((self.moment(one)?, None)),
            [Some(day_first), Some(month_first)] => self.settle(day_first, month_first)?,
            [Some(day_first), None] => (day_first, true),
            [None, Some(month_first)] => (month_first, false),
            [None, None] => {
                return Err(Complaint::new("is not a real date with a four-digit year")
                    .with_remedy("for another spelling, set the source's `date_format`"));
            }
        };
        Ok((self.moment(written)?, Some(Convention::DayFirst(is_day_first))))
    }

    /// Picks, of the two readings, the one that falls on the day which the row must have.
    fn settle(
        self,
        day_first: Written<'a>,
        month_first: Written<'a>,
    ) -> Result<(Written<'a>, bool), Complaint> {
        let day = |written| self.moment(written).ok().map(|moment| moment.local.date());
        let is_own = |(written, _): &(Written<'a>, bool)| {
            self.spelling.own_day.is_some_and(|own_day| day(*written) == Some(own_day))
        };
        [(day_first, true), (month_first, false)].into_iter().find(is_own).ok_or_else(|| {
            Complaint::new("is ambiguous")
                .with_remedy("set the source's `date_format`, such as \"%d/%m/%Y\" or \"%m/%d/%Y\"")
        })
    }
}

/// Most values are `2024-03-25` or `2024-03-25 23:30:00`, which need no format.
fn clean(text: &str) -> Option<NaiveDateTime> {
    let (day, time) = text.split_at_checked(10)?;
    let day = Value::iso_date(day).filter(|day: &NaiveDate| day.year() > 0)?;
    let number =
        |tens: u8, ones: u8| Some(char::from(tens).to_digit(10)? * 10 + char::from(ones).to_digit(10)?);
    match *time.as_bytes() {
        [] => Some(day.and_time(NaiveTime::MIN)),
        [b' ' | b'T', h1, h2, b':', m1, m2, b':', s1, s2] => {
            day.and_hms_opt(number(h1, h2)?, number(m1, m2)?, number(s1, s2)?)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::DateStyle;

    fn shown(text: &str, kind: ColumnType, format: Option<&str>) -> String {
        let dates = &format.map(DateStyle::of).unwrap_or_default();
        let read =
            parse_temporal(text, kind, &Spelling { dates, ..Spelling::plain("+02:00".parse().unwrap()) });
        read.map_or_else(|reason| reason.to_string(), |(value, _)| value.to_string())
    }

    #[test]
    fn usual_spellings_give_the_day() {
        for text in [
            "2024-03-25",
            "2024-3-25",
            "25.03.2024",
            "25-MAR-2024",
            "25 March 2024",
            "Mar 25, 2024",
            "20240325",
            "2024/03/25",
            "25/03/2024",
            "3/25/2024 11:30 PM",
            "2024-03-25 23:59:59.9999999",
            "2024-03-24T22:30:00Z",
        ] {
            assert_eq!(shown(text, ColumnType::Date, None), "2024-03-25", "{text}");
        }
    }

    #[test]
    fn times_with_an_offset_move_into_the_zone() {
        for (text, format, expected) in [
            ("2024-03-25T23:30:00-05:00", None, "2024-03-26 06:30:00"),
            ("2024-03-25 23:30:00.000001 +02", None, "2024-03-25 23:30:00.000001"),
            ("2024-03-25 23:30 UTC", None, "2024-03-26 01:30:00"),
            ("2024-03-25 12:30:00 AM", None, "2024-03-25 00:30:00"),
            ("03/04/2024 10:00:00", Some("%d/%m/%Y"), "2024-04-03 10:00:00"),
            ("03/04/24 1000", Some("%m/%d/%y %H%M"), "2024-03-04 10:00:00"),
            ("25-MAR-24 01.30.00.000000 PM", Some("%d-%b-%y"), "2024-03-25 13:30:00"),
            ("2024-03-25 10:00:00,5 CET", None, "2024-03-25 11:00:00.500"),
            ("20240325T100000Z", None, "2024-03-25 12:00:00"),
            ("2024-03-25-05:00", Some("%F%z"), "2024-03-25 07:00:00"),
            ("86400", Some("%s"), "1970-01-02 02:00:00"),
        ] {
            assert_eq!(shown(text, ColumnType::Timestamp, format), expected, "{text}");
        }
    }

    #[test]
    fn doubtful_values_say_why() {
        for (text, reason) in [
            ("03/04/2024", "ambiguous"),
            ("03-04-2024", "ambiguous"),
            ("25.03.24", "four-digit year"),
            ("25.03.24 10:00:00.002400", "four-digit year"),
            ("25-MAR-24", "four-digit year"),
            ("2024-02-30", "not a real date"),
            ("0000-01-01", "outside the years"),
            ("2024115", "not a real date"),
            ("45376", "not a real date"),
            ("2024-03-25 10:00:00 IST", "`IST`"),
            ("9999-12-31T23:30:00Z", "in the `timezone` +02:00"),
            ("2024-03-25 10:00:00.0000001", "finer"),
            ("2024-03-25 10:00:00.0000000001", "finer"),
            ("2016-12-31 23:59:60", "leap second"),
        ] {
            assert!(shown(text, ColumnType::Timestamp, None).contains(reason), "{text}");
        }
        assert!(shown("8210266876799", ColumnType::Date, Some("%s")).contains("outside the years"));
        assert!(shown("25/03/24", ColumnType::Date, Some("%d/%m/%Y")).contains("date_format"));
    }
}
