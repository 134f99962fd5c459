//! The changes that involve a member's closed versions: overwriting them, and inferring a member on an earlier day.

use std::collections::{BTreeSet, HashMap, HashSet};

use chrono::NaiveDate;

use super::rules::Spread;
use super::{Image, Members};
use crate::model::{Treatment, Value};

impl Members {
    /// Returns the natural keys whose closed versions `spread` needs.
    pub fn spreading(&self) -> BTreeSet<Vec<u8>> {
        self.spreading.keys().cloned().collect()
    }

    /// Returns the surrogate keys of the closed versions that have been read.
    pub fn closed_keys(&self) -> HashSet<i64> {
        let closed =
            self.versions.iter().filter(|version| version.stored.is_some_and(|image| !image.is_open()));
        closed.map(|version| version.key).collect()
    }

    /// Groups the closed versions by natural key. Each comes with its position.
    fn closed_versions(&self) -> HashMap<Vec<u8>, Vec<(u32, Image)>> {
        let mut closed: HashMap<_, Vec<_>> = HashMap::new();
        for (position, version) in (0..).zip(&self.versions) {
            if let Some(image) = version.wanted.filter(|image| !image.is_open()) {
                closed.entry(self.natural_key(image.row).to_vec()).or_default().push((position, image));
            }
        }
        closed
    }

    /// Gives closed versions the type 1 and 3 values of the day's input.
    pub fn spread(&mut self) {
        let mut spreading = std::mem::take(&mut self.spreading);
        if spreading.is_empty() {
            return;
        }
        for (natural_key, closed) in self.closed_versions() {
            let Some(why) = spreading.remove(&natural_key) else { continue };
            let Some((version, mut current)) = self.find(&natural_key) else { continue };
            let mut rows = closed.iter().map(|(_, image)| self.packed(image.row));
            let real = rows.find(|row| !self.rules.is_marked(row, Treatment::Inferred));
            if why == Spread::Arrived
                && let Some(real) = real
            {
                current = self.add_packed(&self.rules.continued(real, self.packed(current)));
                self.set_row(version, current);
            }
            for (version, image) in closed {
                let row =
                    self.add_packed(&self.rules.following(self.packed(image.row), self.packed(current)));
                self.overwrite(version, row);
            }
        }
    }

    /// Gives each member a version on `day`, and returns its key. That is the next one that the member has, which
    /// then starts earlier, or else a placeholder. Their versions that end after the day must have been read.
    pub fn infer(&mut self, day: NaiveDate, natural_keys: &BTreeSet<Vec<u8>>) -> Vec<i64> {
        let closed = self.closed_versions();
        let infer = |natural_key: &Vec<u8>| {
            let later =
                closed.get(natural_key).into_iter().flatten().filter(|(_, image)| image.valid_to > day);
            let next =
                later.min_by_key(|(_, image)| image.valid_to).map(|(version, image)| (*version, image.row));
            let version = match next.or(self.find(natural_key)) {
                Some((version, row)) => {
                    self.start_by(day, version, row);
                    version
                }
                None => {
                    let row = self.add_packed(&self.rules.placeholder(natural_key, day));
                    self.inferred += 1;
                    self.add_version(day, natural_key, row)
                }
            };
            self.versions[version as usize].key
        };
        natural_keys.iter().map(infer).collect()
    }

    /// Makes a version start on `day`, unless it starts earlier.
    fn start_by(&mut self, day: NaiveDate, version: u32, row: u32) {
        let since = self.rules.get(self.packed(row), Treatment::Since).and_then(Value::as_day);
        if since.is_some_and(|since| since > day) {
            let row = self.add_packed(&self.rules.with(self.packed(row), Treatment::Since, day.into()));
            self.set_row(version, row);
        }
        if let Some(image) = &mut self.versions[version as usize].wanted {
            image.valid_from = image.valid_from.min(day);
        }
    }
}
