//! The verdict in sentences, and figures as people say them.

use bytesize::ByteSize;
use chrono::NaiveDate;

use super::sections::Wording;
use crate::tools::report::{
    Answer, Growth, LEAST_NIGHTS, Outlook, Scenario, StepId, Verdict, YEARS_OF_SPACE,
};

pub fn time(seconds: f64) -> String {
    let sign = if seconds <= -0.005 { "-" } else { "" };
    let size = seconds.abs();
    let plain = |number: f64, decimals: usize| {
        let text = format!("{number:.decimals$}");
        text.trim_end_matches('0').trim_end_matches('.').to_owned()
    };
    match (size / 60.0).round() as u64 {
        _ if size < 10.0 => format!("{sign}{} s", plain(size, 2)),
        _ if size < 120.0 => format!("{sign}{} s", plain(size, 1)),
        ..60 => format!("{sign}{} min", plain(size / 60.0, 1)),
        minutes if minutes % 60 == 0 => format!("{sign}{} h", minutes / 60),
        minutes => format!("{sign}{} h {} min", minutes / 60, minutes % 60),
    }
}

pub fn added_time(seconds: f64) -> String {
    format!("{}{}", if seconds >= 0.005 { "+" } else { "" }, time(seconds))
}

pub fn size(bytes: u64) -> String {
    ByteSize(bytes).to_string()
}

pub fn counted(count: usize, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}

pub fn step(StepId { table, step }: &StepId) -> String {
    if table.is_empty() { step.clone() } else { format!("{table}: {step}") }
}

pub fn cause(growth: &Growth) -> &'static str {
    match (growth.grows_with_history, growth.grows_with_input) {
        (true, true) => "history and input",
        (true, false) => "history",
        (false, true) => "input",
        (false, false) => "",
    }
}

pub fn supposition(Scenario { growth, retention }: Scenario) -> String {
    let growth = growth.map(|percent| format!("the input grows by {percent}% a year from now on"));
    let retention = retention.map(|age| match age {
        Some(age) => format!("rows are kept for {age}"),
        None => "rows are kept for ever".to_owned(),
    });
    growth.into_iter().chain(retention).collect::<Vec<_>>().join(" and ")
}

pub fn day_or_later(day: Option<NaiveDate>) -> String {
    day.map_or("past the horizon".into(), |day| day.to_string())
}

pub fn far_day(day: Option<NaiveDate>) -> String {
    day.map_or(format!("not within {YEARS_OF_SPACE} years"), |day| day.to_string())
}

pub fn exceeded(Verdict { answer, date, .. }: Verdict) -> String {
    match (answer, date) {
        (Answer::Exceeded, Some(date)) => format!("since {date}"),
        (_, Some(date)) => format!("on {date}"),
        (Answer::TooFewRuns, _) => "too few runs to tell".into(),
        _ => "not within the horizon".into(),
    }
}

pub fn partition_limit(outlook: &Outlook) -> Option<(NaiveDate, &str)> {
    outlook
        .space
        .tables
        .iter()
        .filter_map(|table| Some((table.partition_limit_on?, table.table.as_str())))
        .min()
}

impl Wording<'_> {
    pub fn headline(&self) -> String {
        let window = time(self.question.window_seconds);
        let verdict = self.load.outlook.verdict;
        let has_overrun = |day: &NaiveDate| {
            self.load
                .nights
                .iter()
                .any(|night| night.day == *day && night.seconds > self.question.window_seconds)
        };
        match verdict.answer {
            Answer::TooFewRuns => "There are too few runs for a forecast.".into(),
            Answer::NotWithinHorizon if self.load.unusual.iter().any(has_overrun) => {
                format!("Usual nights stay within the window of {window}, but some do not.")
            }
            Answer::NotWithinHorizon if verdict.earliest.is_some() => {
                format!("As far as its runs show, the load stays within its window of {window}.")
            }
            Answer::NotWithinHorizon => format!("The load stays within its window of {window}."),
            Answer::WillExceed => format!("The load breaks its window of {window} {}.", exceeded(verdict)),
            Answer::Exceeded => format!("The load has broken its window of {window} {}.", exceeded(verdict)),
        }
    }

    /// The sentences that follow the headline.
    pub fn summary(&self) -> Vec<String> {
        let load = self.load;
        let outlook = &self.load.outlook;
        let mut lines = self.certainty();
        let over = load.nights.iter().filter(|night| night.seconds > self.question.window_seconds);
        if outlook.verdict.answer != Answer::Exceeded
            && let Some(last) = over.clone().next_back()
        {
            lines.push(format!(
                "{} took longer already, the last being {}.",
                counted(over.count(), "night"),
                last.day
            ));
        }
        if let Some((now, later)) = outlook.seconds_now.zip(outlook.seconds_at_horizon) {
            lines.push(if outlook.is_growing {
                format!(
                    "A night takes {} now, and {} by {}.",
                    time(now),
                    time(later),
                    day_or_later(load.horizon)
                )
            } else {
                format!(
                    "A night takes {} now, and the runs show no growth that stands out from their noise.",
                    time(now)
                )
            });
        }
        if outlook.is_growing {
            lines.extend(self.blame());
        }
        lines.extend(self.question.disk_bytes.map(|disk| match outlook.space.disk_full_on {
            _ if outlook.space.bytes.is_none() => "No day is loaded, so the disk cannot be judged.".into(),
            _ if outlook.space.bytes.is_some_and(|needs| needs.total > disk) => {
                format!("The disk of {} is too small already.", size(disk))
            }
            Some(day) => format!("The disk of {} is full on {day}.", size(disk)),
            None => format!("The disk of {} lasts over {YEARS_OF_SPACE} years.", size(disk)),
        }));
        let limit = partition_limit(outlook).filter(|(day, _)| Some(*day) <= load.horizon);
        lines.extend(
            limit.map(|(day, table)| format!("{table} reaches the server's limit of partitions on {day}.")),
        );
        let what_if = self.question.what_if.zip(load.what_if.as_ref());
        lines.extend(what_if.filter(|(_, supposed)| supposed.verdict.answer != Answer::TooFewRuns).map(
            |(scenario, supposed)| {
                format!(
                    "If {}, the window is exceeded {}.",
                    supposition(scenario),
                    exceeded(supposed.verdict)
                )
            },
        ));
        lines
    }

    fn certainty(&self) -> Vec<String> {
        let Verdict { answer, date, earliest, latest, slow_nights_from } = self.load.outlook.verdict;
        let nights = self.load.nights.len();
        let horizon = day_or_later(self.load.horizon);
        let range = format!("The 90% range is {} to {}.", day_or_later(earliest), day_or_later(latest));
        let slow = slow_nights_from.filter(|day| date.is_none_or(|date| *day < date));
        let slow = slow.map(|day| format!("From {day}, one night in twenty takes too long."));
        match answer {
            Answer::TooFewRuns => vec![format!(
                "It takes {LEAST_NIGHTS} runs that each load one new business day, and there {} {nights}.",
                if nights == 1 { "is" } else { "are" }
            )],
            Answer::NotWithinHorizon => {
                let doubt =
                    earliest.map(|day| format!("So far the runs cannot rule out a date from {day} on."));
                let plain = format!(
                    "The date on which it is exceeded is not within the horizon, which ends on {horizon}."
                );
                [plain].into_iter().chain(doubt).chain(slow).collect()
            }
            Answer::WillExceed => {
                let safe = earliest.into_iter().chain(slow_nights_from).min().filter(|day| Some(*day) < date);
                [range].into_iter().chain(slow).chain(safe.map(|day| format!("Plan with {day}."))).collect()
            }
            Answer::Exceeded => Vec::from_iter((earliest != latest).then_some(range)),
        }
    }

    fn blame(&self) -> Option<String> {
        let worst = self.load.steps.iter().find_map(|step| Some((step, step.growing()?)));
        let (subject, growth, advice) = match worst {
            Some((worst, growth)) => {
                (format!("Most to blame is {}, which", step(&worst.name)), growth, &worst.advice)
            }
            None => (
                "The load".into(),
                self.load.growth.as_ref().filter(|growth| growth.is_growing())?,
                &self.load.advice,
            ),
        };
        let help =
            advice.first().map_or(String::new(), |advice| format!(" What would help: {}.", advice.remedy));
        Some(format!("{subject} grows with {}.{help}", cause(growth)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_read_as_people_say_them() {
        assert_eq!(
            [0.0, 0.456, -0.001, 10.0, 100.0, 150.0, 3599.0, 5400.0, -7200.0].map(time),
            ["0 s", "0.46 s", "0 s", "10 s", "100 s", "2.5 min", "1 h", "1 h 30 min", "-2 h"]
        );
    }
}
