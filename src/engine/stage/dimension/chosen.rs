//! Which of a dimension's members are read, and which are held.

use crate::engine::inspect::versions::Keys;
use crate::engine::plan::{DimensionInput, DimensionPlan, Reading};
use crate::model::Size;
use crate::scd::Members;

/// The members to read.
#[derive(Clone, Copy)]
pub(super) enum Chosen<'a> {
    All,
    /// Those that meet a condition.
    Where(&'a str),
    /// Those that the earlier loads of a rerun's day have touched.
    Touched(&'a Keys),
    /// Those with these natural keys, of which none was touched.
    Named(&'a Keys),
    AllBut(&'a Keys),
}

/// What a batch knows while it holds only some of the members.
#[derive(Default)]
pub(super) struct Named {
    /// The natural keys that have been asked for, whether the table had them or not.
    pub keys: Keys,
    /// The size of the current members that are not held.
    pub others: Size,
    /// While sorted members pass, those that are not in hand: the named ones, or else the others' window.
    pub aside: Option<Members>,
    /// Whether the named ones are in hand meanwhile.
    pub is_in_hand: bool,
}

impl Named {
    pub fn for_batch(plan: &DimensionPlan, input: &DimensionInput) -> Option<Self> {
        match input.reading {
            Reading::All => None,
            Reading::Named { .. } => Some(Self::default()),
            Reading::Sorted if plan.is_joined => None,
            Reading::Sorted => Some(Self { aside: Some(Members::new(&plan.shape, 0)), ..Self::default() }),
        }
    }
}
