//! Where and how a partition is stored. An exchange puts the stage's segments in its place, so the stage must be alike.

use super::Sql;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Housing {
    pub segment: Segment,
    /// Present where a stage can be partitioned like the subpartitions, such as `HASH ("STORE_ID")`.
    pub subpartitioned_by: Option<Sql>,
    pub subpartitions: Vec<Subpartition>,
    /// By an index's name, its segment, or one for each subpartition.
    pub indexes: Vec<(String, Vec<Segment>)>,
}

/// Each part is in the server's words, and absent where the server has no say of its own.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Segment {
    pub tablespace: Option<String>,
    pub compression: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Subpartition {
    pub name: String,
    /// Its values or its bound. Empty for one of a hash.
    pub bound: Sql,
    pub segment: Segment,
}

impl Housing {
    pub fn of_index(&self, name: &str) -> &[Segment] {
        self.indexes.iter().find(|(own, _)| own == name).map_or(&[], |(_, segments)| segments)
    }
}
