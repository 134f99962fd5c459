//! What the parts of a load take of the loader's memory.

use super::choices::connections;
use super::schedule::{Inputs, SourceSchedule};
use crate::model::{Dimension, Fact, Mode, Size, Strategy};

pub(super) const MIB: u64 = 1 << 20;
/// What the program takes.
pub(super) const BASE_BYTES: u64 = 32 * MIB;
/// The most memory that one aggregate's groups of one day may take.
pub const MAX_GROUP_BYTES: u64 = 24 * MIB;
/// What a version takes beyond its packed values. A member also takes its slot in the index, counted while that doubles.
const VERSION_BYTES: u64 = 48;
const MEMBER_BYTES: u64 = VERSION_BYTES + 88;
/// What a natural key takes in the sets of those that are asked for.
const NAME_BYTES: u64 = 160;
/// The least and the most that a source's sort buffer, its spools and its rows on their way take.
const SOURCE_BYTES: [u64; 2] = [MIB / 4, 32 * MIB];
/// The most that the rows on their way through one connection take.
const CONNECTION_BYTES: u64 = 4 * MIB;
/// What a row takes in a sort buffer beside its values, and a group for each measure and beside its measures.
const ROW_BYTES: u64 = 64;

/// The rows that may pass through the loader for a day's `input`. Where that does not tell, they are taken to be twice the
/// usual ones.
pub(super) fn passing(schedule: &SourceSchedule, input: Option<Size>) -> Option<Size> {
    if input.is_some() && !matches!(schedule.inputs, Inputs::Changes(_)) {
        return input;
    }
    let (input, rows) = (input.unwrap_or_default(), 2 * schedule.usual_rows?);
    let bytes = rows * schedule.source.fields.iter().map(|field| field.kind.usual_bytes()).sum::<u64>();
    Some(Size { rows: input.rows + rows, bytes: input.bytes + bytes })
}

/// What reading an input takes. One whose size is not known may fill every buffer.
pub(super) fn of_source(input: Option<Size>) -> u64 {
    let [least, most] = SOURCE_BYTES;
    // A buffer doubles as it grows, and input that is looked through first passes two.
    input.map_or(most, |input| most.min(least + 4 * (input.bytes + input.rows * ROW_BYTES)))
}

/// What reading a fact's input takes, with sending its rows and adding up its aggregates.
pub(super) fn of_fact(strategy: &Strategy, fact: &Fact, input: Option<Size>) -> u64 {
    let up_to = |most: u64, row_bytes: u64| {
        input.map_or(most, |input| most.min(2 * (input.bytes + input.rows * row_bytes)))
    };
    let groups =
        fact.aggregates.iter().map(|own| up_to(MAX_GROUP_BYTES, (2 + own.measures.len() as u64) * ROW_BYTES));
    of_source(input)
        + up_to(u64::from(connections(strategy).count) * CONNECTION_BYTES, 0)
        + groups.sum::<u64>()
}

pub(super) fn of_members(members: Size) -> u64 {
    members.bytes + members.rows * MEMBER_BYTES
}

/// What the members take that `count` rows of input name, if each names another.
pub(super) fn of_named(members: Size, count: u64) -> u64 {
    count * NAME_BYTES + count.min(members.rows) * of_members(members) / members.rows.max(1)
}

/// What a day's input adds to a dimension. At worst each row is a new member, but a snapshot that is no larger than before
/// only has new versions.
pub(super) fn of_input(dimension: &Dimension, members: Size, input: Size) -> u64 {
    let known = if dimension.mode == Mode::Snapshot { members.rows.min(input.rows) } else { 0 };
    input.bytes + known * VERSION_BYTES + (input.rows - known) * MEMBER_BYTES
}
