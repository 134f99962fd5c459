//! The zone that a text names, and the moment that it then stands for.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use chrono::{Datelike, FixedOffset, NaiveDate, NaiveDateTime, Offset, TimeZone};
use chrono_tz::{OffsetComponents, OffsetName, TZ_VARIANTS, Tz};

use super::Written;
use crate::error::Complaint;
use crate::model::{Moment, Pass, Zone};

const UNIVERSAL: [&str; 4] = ["Z", "UTC", "GMT", "UT"];
/// The time zone database gives each of these one meaning, and their users in Arabia, Bangladesh and Singapore another.
const CONTESTED: [&str; 3] = ["AST", "BST", "SST"];
pub const REMEDY: &str =
    "have it written with an offset, or put one in its place with a `value` that uses `replace`";

/// This finds a zone by its name in upper case, as Oracle writes it.
static PLACES: LazyLock<HashMap<String, Tz>> = LazyLock::new(|| {
    let places = TZ_VARIANTS.iter().filter(|zone| zone.name().contains('/'));
    places.map(|zone| (zone.name().to_uppercase(), *zone)).collect()
});

/// This lists the zones that have used each abbreviation.
static ABBREVIATIONS: LazyLock<HashMap<String, Vec<Tz>>> = LazyLock::new(|| {
    let days = (1970..2040).flat_map(|year| [1, 7].map(|month| NaiveDate::from_ymd_opt(year, month, 15)));
    let mut users = HashMap::<_, Vec<_>>::new();
    for zone in TZ_VARIANTS {
        for offset in days.clone().flatten().map(|day| zone.offset_from_utc_date(&day)) {
            let Some(name) = offset.abbreviation() else { continue };
            let known = users.entry(name.to_uppercase()).or_default();
            if known.last() != Some(&zone) {
                known.push(zone);
            }
        }
    }
    users
});

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mark<'t> {
    Offset(FixedOffset),
    /// A name is an abbreviation such as `CET`, or a place such as `Europe/Berlin`.
    Name(&'t str),
}

impl Mark<'_> {
    pub const UTC: Self = Self::Offset(FixedOffset::east_opt(0).expect("zero is an offset"));
}

/// Tells whether the whole text is an offset or the name of a known zone.
pub fn is_zone(text: &str) -> bool {
    match take(text) {
        Some((Mark::Offset(_), "")) => true,
        Some((Mark::Name(name), "")) if name.len() > 2 => {
            PLACES.contains_key(&name.to_uppercase()) || ABBREVIATIONS.contains_key(in_english(name))
        }
        _ => false,
    }
}

/// Returns the zone at the start of the text, and what follows it.
pub fn take(text: &str) -> Option<(Mark<'_>, &str)> {
    let (word, rest) = split_while(text, |letter| letter.is_ascii_alphabetic());
    if ["am", "pm"].iter().any(|half| half.eq_ignore_ascii_case(word)) {
        return None;
    }
    if rest.starts_with('/') {
        let (place, rest) =
            split_while(text, |letter| letter.is_ascii_alphanumeric() || "/_-+".contains(letter));
        return Some((Mark::Name(place), rest));
    }
    let is_universal = UNIVERSAL.iter().any(|name| name.eq_ignore_ascii_case(word));
    if !word.is_empty() && !is_universal {
        return Some((Mark::Name(word), rest));
    }
    let Some(unsigned) = rest.strip_prefix(['+', '-', '−']) else {
        return if is_universal { Some((Mark::UTC, rest)) } else { None };
    };
    let (clock, after) = split_while(unsigned, |letter| letter.is_ascii_digit() || letter == ':');
    let parts = match clock.split(':').collect::<Vec<_>>()[..] {
        [hours] if hours.len() == 2 || hours.len() == 1 && is_universal => [hours, "00", "00"],
        [both] if both.len() == 4 => [&both[..2], &both[2..], "00"],
        [hours, minutes] => [hours, minutes, "00"],
        [hours, minutes, seconds] => [hours, minutes, seconds],
        _ => return None,
    };
    let sixtieths =
        |digits: &str| digits.parse::<i32>().ok().filter(|count| digits.len() == 2 && *count < 60);
    let seconds =
        i32::from(parts[0].parse::<u8>().ok()?) * 3600 + sixtieths(parts[1])? * 60 + sixtieths(parts[2])?;
    let offset = FixedOffset::east_opt(if rest.starts_with('+') { seconds } else { -seconds })?;
    // Java adds the zone's name in square brackets, and JavaScript in round ones.
    let is_named =
        after.starts_with('[') && after.ends_with(']') || after.starts_with(" (") && after.ends_with(')');
    Some((Mark::Offset(offset), if is_named { "" } else { after }))
}

fn in_english(abbreviation: &str) -> &str {
    match abbreviation {
        "MEZ" => "CET",
        "MESZ" => "CEST",
        other => other,
    }
}

fn split_while(text: &str, holds: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|letter| !holds(letter)).unwrap_or(text.len()))
}

impl Written<'_> {
    pub fn without_zone(self) -> Self {
        Self { zone: None, ..self }
    }

    /// Converts the time to the clocks of the warehouse's zone. A time without a zone is taken to be on those already.
    /// An error gives the reason to reject the value.
    pub fn moment_in(self, warehouse_zone: Zone) -> Result<Moment, Complaint> {
        let is_in_range = |clock: NaiveDateTime| (1..10_000).contains(&clock.year());
        if !is_in_range(self.clock) {
            return Err("is a date outside the years 1 to 9999".into());
        }
        let offset = match self.zone {
            None => return Ok(self.clock.into()),
            Some(Mark::Offset(offset)) => offset,
            Some(Mark::Name(name))
                if warehouse_zone.name().is_some_and(|place| place.eq_ignore_ascii_case(name))
                    && name.contains('/') =>
            {
                return Ok(Moment {
                    local: self.clock,
                    pass: if warehouse_zone.repeats(self.clock) { Pass::Unknown } else { Pass::First },
                });
            }
            Some(Mark::Name(name)) => offset_of(name, self.clock, warehouse_zone)?,
        };
        let moment =
            offset.from_local_datetime(&self.clock).single().map(|instant| warehouse_zone.moment(instant));
        moment.filter(|moment| is_in_range(moment.local)).ok_or_else(|| {
            Complaint::new(format!("falls outside the years 1 to 9999 in the `timezone` {warehouse_zone}"))
                .with_remedy("if it stands for an open end, list it in the source's `null`")
        })
    }
}

fn offset_of(name: &str, clock: NaiveDateTime, warehouse_zone: Zone) -> Result<FixedOffset, Complaint> {
    let unclear = |cause: String| Err(Complaint::new(cause).with_remedy(REMEDY));
    let upper = in_english(&name.to_uppercase()).to_owned();
    let seconds: BTreeSet<_> = match (PLACES.get(&upper), ABBREVIATIONS.get(&upper)) {
        (Some(place), _) => offsets_at(*place, clock).map(|offset| offset.fix().local_minus_utc()).collect(),
        _ if let Zone::Named(zone) = warehouse_zone
            && let found = offsets_named(&upper, zone, clock)
            && !found.is_empty() =>
        {
            found
        }
        _ if CONTESTED.contains(&upper.as_str()) => {
            return unclear(format!("is ambiguous, since `{name}` is the name of several zones"));
        }
        (_, Some(users)) => meanings(&upper, users, clock),
        _ => return unclear(format!("ends in `{name}`, which is no known time zone")),
    };
    let offsets: Vec<_> = seconds.into_iter().filter_map(FixedOffset::east_opt).collect();
    match offsets[..] {
        [only] => Ok(only),
        [] => unclear(format!("is a time that no clock in `{name}` has shown")),
        [one, .., other] => unclear(format!("is ambiguous, since `{name}` may then be {one} or {other}")),
    }
}

fn offsets_at(zone: Tz, clock: NaiveDateTime) -> impl Iterator<Item = <Tz as TimeZone>::Offset> + Clone {
    let found = zone.offset_from_local_datetime(&clock);
    [found.earliest(), found.latest()].into_iter().flatten()
}

/// Returns the offsets, in seconds, that the zone has under this abbreviation at this time.
fn offsets_named(name: &str, zone: Tz, clock: NaiveDateTime) -> BTreeSet<i32> {
    let named = offsets_at(zone, clock)
        .filter(|offset| offset.abbreviation().is_some_and(|used| used.eq_ignore_ascii_case(name)));
    named.map(|offset| offset.fix().local_minus_utc()).collect()
}

/// Returns the offsets, in seconds, that an abbreviation may stand for at that time.
fn meanings(name: &str, users: &[Tz], clock: NaiveDateTime) -> BTreeSet<i32> {
    let seasons = [1, 7].map(|month| NaiveDate::from_ymd_opt(clock.year(), month, 15).unwrap_or_default());
    let mut all = BTreeSet::new();
    for &zone in users {
        let found = offsets_named(name, zone, clock);
        // Many programs write the name of the standard time all year round.
        if found.is_empty() && seasons.iter().any(|day| !offsets_named(name, zone, (*day).into()).is_empty())
        {
            let in_summer = offsets_at(zone, clock).filter(|offset| !offset.dst_offset().is_zero());
            all.extend(in_summer.map(|offset| offset.fix().local_minus_utc()));
        }
        all.extend(found);
    }
    all
}
