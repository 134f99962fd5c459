//! Where and how a partition is stored. An exchange puts the stage's segments in its place, so the stage must be alike.

use super::Sql;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Housing {
    pub segment: Segment,
    /// The method and the key of the subpartitions, such as `HASH ("STORE_ID")`. It is present if a stage can be
    /// partitioned in the same way.
    pub subpartitioned_by: Option<Sql>,
    pub subpartitions: Vec<Subpartition>,
    /// Each index's name, with its segment or with one segment for each subpartition.
    pub indexes: Vec<(String, Vec<Segment>)>,
}

/// Where and how one piece of a table or an index is stored. Each field is in the server's words, and is absent where
/// the catalogue gives nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Segment {
    pub tablespace: Option<String>,
    pub compression: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Subpartition {
    pub name: String,
    /// Its values or its bound. It is empty for a subpartition by hash.
    pub bound: Sql,
    pub segment: Segment,
}

impl Housing {
    pub fn of_index(&self, name: &str) -> &[Segment] {
        self.indexes.iter().find(|(index, _)| index == name).map_or(&[], |(_, segments)| segments)
    }
}
