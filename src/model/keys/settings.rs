//! The keys of `[warehouse]` and `[profile.NAME]`.

use std::ops::RangeInclusive;

use super::Shape::{Age, Named, Number, Scalar, Text};
use super::{Key, Keys, key};

pub const ROLLBACK_DEPTH: RangeInclusive<u32> = 0..=1000;
pub const KEPT_REJECTS: RangeInclusive<u32> = 0..=10_000_000;
pub const DAY_COUNT: RangeInclusive<u32> = 0..=36_600;

const SETTINGS: &[Key] = &[
    key("url", Text, "The server, as mysql://user@host:port/database or oracle://user@host:port/service."),
    key("schema", Text, "Where the tables are, if that is not the URL's database or user."),
    key("timezone", Text, "The zone of the business day, such as Europe/Berlin or +02:00."),
    key("strategy", Text, "A built-in strategy, or the path of a strategy file."),
    key("rollback_depth", Number(ROLLBACK_DEPTH), "How many of the newest runs can be undone."),
    key("keep_rejects", Number(KEPT_REJECTS), "How many rejected rows are kept for each table and day."),
    key("merge_after_days", Number(DAY_COUNT), "How many days after its end `maintain` merges a month."),
    key("retain_rejects", Age, "How long rejected rows are kept, such as \"90 days\"."),
    key("retain_undo", Age, "How long the former values that `replay` needs are kept."),
];

pub const WAREHOUSE: Keys = Keys { title: "settings", groups: &[SETTINGS] };

pub const PROFILE: Keys = Keys {
    title: "profile",
    groups: &[SETTINGS, &[key("vars", Named(&Scalar), "Values for ${NAME} in this file.")]],
};
