//! Which of an input's names is each wanted column.

use std::collections::HashMap;

use crate::model::{Wanted, spellings};

/// The positions of names, by each of their `spellings`.
#[derive(Default)]
pub struct Index([HashMap<String, Vec<usize>>; 3]);

impl Index {
    pub fn of<'n>(names: impl IntoIterator<Item = &'n str>) -> Self {
        let mut index = Self::default();
        names.into_iter().enumerate().for_each(|(position, name)| index.add(name, position));
        index
    }

    pub fn add(&mut self, name: &str, position: usize) {
        for (known, spelling) in
            self.0.iter_mut().zip(spellings(name)).filter(|(_, spelling)| !spelling.is_empty())
        {
            known.entry(spelling).or_default().push(position);
        }
    }

    /// The positions of the names that are the most like this one, after their likeness: the first of the
    /// `spellings` in which they agree, so 0 is the nearest.
    pub fn nearest(&self, name: &str) -> Option<(usize, &[usize])> {
        let found = self.0.iter().zip(spellings(name)).map(|(known, spelling)| known.get(&spelling));
        found.enumerate().find_map(|(likeness, positions)| Some((likeness, positions?.as_slice())))
    }
}

/// For each wanted column, the positions that have the best claim to be it. A name that is one wanted column's own is
/// not taken for another's that is merely like it.
pub fn claims(names: &[String], wanted: &[Wanted]) -> Vec<Vec<usize>> {
    let present = Index::of(names.iter().map(String::as_str));
    let asked = Index::of(wanted.iter().flat_map(|column| column.names.iter().copied()));
    let claim = |name: &&str| {
        let (likeness, positions) = present.nearest(name)?;
        let is_free = |at: &usize| asked.nearest(&names[*at]).is_some_and(|(nearest, _)| nearest == likeness);
        Some(positions.iter().copied().filter(is_free).collect::<Vec<_>>()).filter(|free| !free.is_empty())
    };
    wanted.iter().map(|column| column.names.iter().find_map(claim).unwrap_or_default()).collect()
}

/// The columns that must be there, and are not.
pub fn missing<'w, 'a>(names: &[String], wanted: &'w [Wanted<'a>]) -> Vec<&'w Wanted<'a>> {
    let columns = wanted.iter().zip(claims(names, wanted));
    columns
        .filter(|(column, claims)| claims.is_empty() && !column.may_lack)
        .map(|(column, _)| column)
        .collect()
}
