//! A source's path, with `{date}` where the day goes and `*` and `?` as wildcards, and the files that it finds.

use std::path::{Component, Path, PathBuf};

use chrono::NaiveDate;
use glob::{MatchOptions, Pattern};

use super::{DayTemplate, FIRST_DAY};

const WILDCARDS: [char; 2] = ['*', '?'];
/// Hadoop, Spark and Excel start a name with one of these if the file or folder is not data, or not yet.
const WORK_PREFIXES: [&str; 2] = ["_", "~$"];
/// Editors, browsers, SFTP clients and Hadoop end such a name with one of these.
const WORK_SUFFIXES: [&str; 12] = [
    "~",
    ".tmp",
    ".temp",
    ".part",
    ".partial",
    ".filepart",
    ".crdownload",
    ".inprogress",
    "._copying_",
    ".crc",
    ".swp",
    "_$folder$",
];

#[derive(Debug, Default)]
pub struct PathTemplate {
    folder: PathBuf,
    text: DayTemplate,
    /// Without this, all of a wildcard's files count, unless they repeat each other.
    pub pick: Option<Pick>,
    /// Until this marker file exists, the day's files count as not having come.
    pub ready: Option<Box<PathTemplate>>,
}

/// Which of a wildcard's files count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pick {
    All,
    /// Only the file whose name sorts last counts.
    Newest,
}

impl PathTemplate {
    /// A relative path starts at `folder`.
    pub fn parse(template: &str, folder: &Path) -> Result<Self, String> {
        if template.is_empty() {
            return Err("name a file, such as \"sales/{date}.csv\"".into());
        }
        let parsed =
            Self { folder: folder.to_owned(), text: DayTemplate::parse(template)?, ..Self::default() };
        match Pattern::new(&parsed.pattern(FIRST_DAY)) {
            Ok(_) => Ok(parsed),
            Err(_) => Err("`**` stands for any folders, and must stand alone between two slashes".into()),
        }
    }

    pub fn has_wildcard(&self) -> bool {
        self.text_on(FIRST_DAY).contains(WILDCARDS)
    }

    pub fn has_wildcard_folder(&self) -> bool {
        Path::new(&self.text_on(FIRST_DAY))
            .parent()
            .is_some_and(|folder| folder.to_string_lossy().contains(WILDCARDS))
    }

    fn pattern(&self, day: NaiveDate) -> String {
        let relative = Pattern::escape(&self.text_on(day)).replace("[*]", "*").replace("[?]", "?");
        Path::new(&Pattern::escape(&self.folder.to_string_lossy()))
            .join(relative)
            .to_string_lossy()
            .into_owned()
    }

    /// Lists the day's files that exist, sorted by name with `2` before `10`. A file that cannot be looked at is
    /// listed, so that reading it says why.
    pub fn files(&self, day: NaiveDate) -> Vec<PathBuf> {
        let Some(ready) = &self.ready else { return self.find(day, &[]) };
        let markers = ready.files(day);
        if markers.is_empty() { Vec::new() } else { self.find(day, &markers) }
    }

    /// Tells whether some of the day's files are there, and its `ready` marker is not.
    pub fn is_arriving(&self, day: NaiveDate) -> bool {
        self.awaited(day).is_some() && !self.find(day, &[]).is_empty()
    }

    fn find(&self, day: NaiveDate, markers: &[PathBuf]) -> Vec<PathBuf> {
        let path = self.on(day);
        if !self.has_wildcard() {
            return if path.try_exists().unwrap_or(true) { vec![path] } else { Vec::new() };
        }
        // A file that is being copied in often has a hidden name.
        let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
        let Ok(found) = glob::glob_with(&self.pattern(day), options) else { return vec![path] };
        let mut files: Vec<_> =
            found.map(|file| file.unwrap_or_else(|error| error.path().to_owned())).collect();
        files.retain(|file| !self.is_work_file(day, file) && !file.is_dir() && !markers.contains(file));
        files.sort_by(|a, b| alphanumeric_sort::compare_path(a, b));
        files.dedup();
        if self.pick == Some(Pick::Newest) {
            files.drain(..files.len().saturating_sub(1));
        }
        files
    }

    /// Tells whether a wildcard has matched a name that writers use for work in progress. A path that itself has such a
    /// prefix or suffix asks for those names, so they are not work files.
    fn is_work_file(&self, day: NaiveDate, file: &Path) -> bool {
        let text = self.text_on(day).to_lowercase();
        let asked_for =
            || text.split(['/', std::path::MAIN_SEPARATOR]).skip_while(|name| !name.contains(WILDCARDS));
        self.matched_part(day, file).iter().any(|name| {
            let name = name.to_string_lossy().to_lowercase();
            let starts =
                |prefix: &&str| name.starts_with(prefix) && !asked_for().any(|part| part.starts_with(prefix));
            let ends =
                |suffix: &&str| name.ends_with(suffix) && !asked_for().any(|part| part.ends_with(suffix));
            // A folder such as `_region=north` is one of Hive's partitions.
            WORK_PREFIXES.iter().any(starts) && !name.contains('=') || WORK_SUFFIXES.iter().any(ends)
        })
    }

    /// Returns the end of a found file's path, from the first name with a wildcard on. It stays the same when the
    /// folder moves.
    pub fn matched_part(&self, day: NaiveDate, file: &Path) -> PathBuf {
        let text = self.text_on(day);
        let fixed = Path::new(&text).iter().take_while(|name| !name.to_string_lossy().contains(WILDCARDS));
        let start = self.folder.join(PathBuf::from_iter(fixed));
        let is_name = |component: &Component| matches!(component, Component::Normal(_));
        file.components().filter(is_name).skip(start.components().filter(is_name).count()).collect()
    }

    pub fn exists(&self, day: NaiveDate) -> bool {
        !self.files(day).is_empty()
    }

    /// Returns the path of the `ready` marker, if there is one and it does not exist yet.
    pub fn awaited(&self, day: NaiveDate) -> Option<PathBuf> {
        self.ready.as_ref().filter(|ready| !ready.exists(day)).map(|ready| ready.on(day))
    }

    pub fn is_dated(&self) -> bool {
        self.text.is_dated()
    }

    pub fn on(&self, day: NaiveDate) -> PathBuf {
        self.folder.join(self.text_on(day))
    }

    /// Returns the path as it is written for that day, without the folder that a relative path starts at.
    pub fn text_on(&self, day: NaiveDate) -> String {
        self.text.on(day)
    }
}

/// Tells whether the path starts with a scheme. One of a single letter is taken for a Windows drive.
pub fn is_url(path: &str) -> bool {
    path.split_once("://").is_some_and(|(scheme, _)| {
        scheme.len() > 1 && scheme.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '+')
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_day_is_spelled_as_asked() {
        let template = PathTemplate::parse("{date:%Y}/{{a}_{date}.csv", Path::new("{in}")).unwrap();
        assert_eq!(template.on(FIRST_DAY), Path::new("{in}/1900/{a}_1900-01-01.csv"));
    }

    #[test]
    fn a_wildcard_finds_the_days_files_in_the_order_of_their_numbers() {
        let folder = tempfile::Builder::new().prefix("[in]*").tempdir().unwrap();
        for name in ["1900_10.csv", "1900_2.csv", "1901_1.csv", "1900_3.csv.part"] {
            std::fs::write(folder.path().join(name), "").unwrap();
        }
        let template = PathTemplate::parse("{date:%Y}_*.csv", folder.path()).unwrap();
        let expected = ["1900_2.csv", "1900_10.csv"].map(|name| folder.path().join(name));
        assert_eq!(template.files(FIRST_DAY), expected);
    }

    #[test]
    fn a_wildcard_passes_over_work_files_unless_it_asks_for_them() {
        let folder = tempfile::tempdir().unwrap();
        let data = ["_in/_k=1/b.csv", "_in/a.csv", "_in/sub/c.csv"];
        let work = [
            "_in/_SUCCESS",
            "_in/_temporary/0/a.csv",
            "_in/.a.csv.crc",
            "_in/d.csv.TMP",
            "_in/~$a.csv",
            "_in/x.tmp/a.csv",
        ];
        for path in data.iter().chain(&work).map(|name| folder.path().join(name)) {
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, "").unwrap();
        }
        let found = |path| PathTemplate::parse(path, folder.path()).unwrap().files(FIRST_DAY);
        assert_eq!(found("_in/**/*"), data.map(|name| folder.path().join(name)));
        assert_eq!(found("_in/_S*"), [folder.path().join(work[0])]);
        assert_eq!(found("_in/*.TMP"), [folder.path().join(work[3])]);
    }

    #[test]
    fn mistakes_are_errors() {
        for template in ["", "{day}.csv", "a**.csv"] {
            assert!(PathTemplate::parse(template, Path::new("")).is_err(), "{template}");
        }
    }
}
