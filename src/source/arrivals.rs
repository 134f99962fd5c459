//! Compares the files that a day was loaded from with those that it has now.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use chrono::NaiveDate;

use super::{Delivery, Part, fingerprint};
use crate::model::{PathTemplate, Pick, Source, Supply};

/// A file server's clock may be this far behind the loader's.
const CLOCK_DRIFT: Duration = Duration::from_secs(10 * 60);

impl Delivery {
    /// For each part, the position that its source has now, or `None` if the source has been removed. A source whose
    /// path or query was edited is taken to have kept its place.
    pub fn inputs_in(&self, source: &Source) -> Vec<Option<usize>> {
        let known: Vec<_> = self.parts.iter().map(|part| part.input_in(source)).collect();
        let in_place = |part: &Part| {
            let is_free = part.input < source.inputs.len() && !known.contains(&Some(part.input));
            is_free.then_some(part.input)
        };
        self.parts.iter().zip(&known).map(|(part, known)| known.or_else(|| in_place(part))).collect()
    }

    /// The names of the parts that gave rows to a day of a dated source, and that nothing stands in for now. Loading
    /// the day again would lose those rows.
    pub fn vanished(&self, source: &Source, day: NaiveDate) -> Vec<&str> {
        let files: Vec<_> = source.inputs.iter().map(|input| input.files(day)).collect();
        let is_there = |part: &Part, position: usize| match &source.inputs[position].supply {
            Supply::Files(declared) if declared.path.has_wildcard() => {
                files[position].iter().any(|file| stands_in_for(&declared.path, day, file, part))
            }
            _ => source.inputs[position].exists(day),
        };
        let mut gone = Vec::new();
        for (part, input) in self.parts.iter().zip(self.inputs_in(source)) {
            match input {
                _ if part.rows == Some(0) => {}
                Some(position) if is_there(part, position) => {
                    gone.extend(part.vanished_behind(&source.inputs[position].supply, day));
                }
                _ => gone.push(part.name.as_str()),
            }
        }
        gone
    }

    /// Whether the day has a file whose bytes were not loaded. Only files that are new, or were touched after
    /// `loaded_at`, are read, so that no night reads a month of them.
    pub fn lacks_a_file(&self, source: &Source, day: NaiveDate, loaded_at: SystemTime) -> bool {
        let is_loaded = |file: &PathBuf| {
            let bytes = file.metadata().map_or(0, |about| about.len());
            let mut alike = self.parts.iter().filter(|part| part.bytes == bytes).peekable();
            let has_its_name = alike.clone().any(|part| part.is_named_like(file));
            if has_its_name && !was_touched(file, loaded_at - CLOCK_DRIFT) {
                return true;
            }
            alike.peek().is_some()
                && fingerprint(file).is_ok_and(|now| alike.any(|part| part.has_bytes(&now)))
        };
        !source.files(day).iter().all(is_loaded)
    }
}

impl Part {
    /// The dated files that this query read through its staging inputs, and that nothing stands in for now.
    fn vanished_behind(&self, supply: &Supply, day: NaiveDate) -> Vec<&str> {
        let Supply::Query(query) = supply else { return Vec::new() };
        let dated = query.staged.iter().filter(|input| input.source.is_dated);
        let loaded = dated.filter_map(|input| Some((self.staged.get(&input.name)?, &input.source)));
        loaded.flat_map(|(delivery, source)| delivery.vanished(source, day)).collect()
    }

    /// Folders do not count, since the same file may be reached by several paths.
    pub fn is_named_like(&self, file: &Path) -> bool {
        Path::new(&self.name).file_name() == file.file_name()
    }

    pub fn has_name_of(&self, other: &Part) -> bool {
        self.is_named_like(Path::new(&other.name))
    }

    pub fn has_bytes(&self, fingerprint: &str) -> bool {
        self.fingerprint.as_deref() == Some(fingerprint)
    }
}

/// A file stands in for one of the same name or the same bytes. Where the newest is picked, so does a newer one.
fn stands_in_for(template: &PathTemplate, day: NaiveDate, file: &Path, part: &Part) -> bool {
    let loaded = Path::new(&part.name);
    let matched = template.matched_part(day, file);
    if loaded.ends_with(&matched) {
        return true;
    }
    if template.pick == Some(Pick::Newest) {
        let skipped = loaded.components().count().saturating_sub(matched.components().count());
        let loaded: PathBuf = loaded.components().skip(skipped).collect();
        return alphanumeric_sort::compare_path(loaded, matched).is_lt();
    }
    file.metadata().is_ok_and(|about| about.len() == part.bytes)
        && fingerprint(file).is_ok_and(|now| part.has_bytes(&now))
}

/// Whether the file may have changed after that moment. A copy can keep an old time of modification, but not an old
/// time of its last change of status.
pub fn was_touched(file: &Path, since: SystemTime) -> bool {
    let Ok(about) = file.metadata() else { return true };
    #[cfg(unix)]
    let changed = {
        use std::os::unix::fs::MetadataExt;
        let since_epoch =
            Duration::new(about.ctime().try_into().unwrap_or(0), about.ctime_nsec().try_into().unwrap_or(0));
        SystemTime::UNIX_EPOCH + since_epoch
    };
    #[cfg(not(unix))]
    let changed = about.modified().unwrap_or(since).max(about.created().unwrap_or(since));
    changed >= since
}
