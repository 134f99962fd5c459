//! Every key of the warehouse file. The reader refuses any other, and the JSON Schema is made from them.

pub mod column;
pub mod settings;
pub mod source;
pub mod table;

use std::ops::RangeInclusive;

/// The keys of one kind of TOML table, in groups that other kinds share.
pub struct Keys {
    pub title: &'static str,
    pub groups: &'static [&'static [Key]],
}

impl Keys {
    pub fn iter(&self) -> impl Iterator<Item = &'static Key> {
        self.groups.iter().copied().flatten()
    }
}

pub struct Key {
    pub name: &'static str,
    pub shape: Shape,
    pub about: &'static str,
    /// Whatever the other keys are.
    pub is_required: bool,
}

const fn key(name: &'static str, shape: Shape, about: &'static str) -> Key {
    Key { name, shape, about, is_required: false }
}

const fn required(name: &'static str, shape: Shape, about: &'static str) -> Key {
    Key { name, shape, about, is_required: true }
}

pub fn names<'a>(keys: impl IntoIterator<Item = &'a Key>) -> Vec<&'static str> {
    keys.into_iter().map(|key| key.name).collect()
}

/// What a value may look like. Text with a variable in it may stand for any that is no list or table.
pub enum Shape {
    Text,
    /// Text, a number, a boolean or a date.
    Scalar,
    Number(RangeInclusive<u32>),
    Choice(&'static dyn Choices),
    ColumnType,
    /// A count, or a share such as "0.1%".
    Limit,
    /// Such as "13 months".
    Age,
    /// A map's codes with their values, in tables of any depth.
    Codes,
    List(&'static Shape),
    /// A list, or one item alone.
    Items(&'static Shape),
    /// A table whose keys are the user's own names.
    Named(&'static Shape),
    Table(&'static Keys),
    Either(&'static [Shape]),
}

/// The words that a key takes, each with what it means to the reader.
pub trait Choices {
    fn words(&self) -> Vec<&'static str>;
}

impl<T, const N: usize> Choices for [(&'static str, T); N] {
    fn words(&self) -> Vec<&'static str> {
        self.iter().map(|(word, _)| *word).collect()
    }
}

pub const FLAGS: [(&str, bool); 2] = [("true", true), ("false", false)];
const FLAG: Shape = Shape::Choice(&FLAGS);
const NAMES: Shape = Shape::Items(&Shape::Text);

pub const FILE: Keys = Keys {
    title: "warehouse_file",
    groups: &[&[
        key("warehouse", Shape::Table(&settings::WAREHOUSE), "Settings for the whole warehouse."),
        key(
            "profile",
            Shape::Named(&Shape::Table(&settings::PROFILE)),
            "Other settings, chosen by --profile.",
        ),
        key("map", Shape::Named(&Shape::Table(&table::MAP)), "Lists of codes that columns translate by."),
        key(
            "staging",
            Shape::Named(&Shape::Table(&table::STAGING)),
            "Inputs that are landed for a query to join.",
        ),
        key("dimension", Shape::Named(&Shape::Table(&table::DIMENSION)), "The dimensions, by table name."),
        key("fact", Shape::Named(&Shape::Table(&table::FACT)), "The facts, by table name."),
        key("aggregate", Shape::Named(&Shape::Table(&table::AGGREGATE)), "The aggregates, by table name."),
    ]],
};
