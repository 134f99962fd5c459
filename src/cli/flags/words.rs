//! The command line as it was typed, for what clap does not give: flags on both sides of the command, and those
//! of a line with a mistake in it.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

#[derive(Clone, Copy)]
pub struct Words<'a>(&'a [OsString]);

impl<'a> Words<'a> {
    /// Leaves out the program's name, and whatever follows `--`.
    pub fn of(arguments: &'a [OsString]) -> Self {
        let words = arguments.get(1..).unwrap_or_default();
        Self(words.split(|word| word == "--").next().unwrap_or_default())
    }

    pub fn iter(self) -> impl Iterator<Item = &'a OsString> {
        self.0.iter()
    }

    pub fn has(self, word: &str) -> bool {
        self.iter().any(|typed| typed == word)
    }

    /// The values of `--flag value` and `--flag=value`, in their order.
    pub fn values(self, flag: &'static str) -> impl Iterator<Item = &'a OsStr> {
        self.iter().enumerate().filter_map(move |(at, word)| {
            match word.as_bytes().strip_prefix(flag.as_bytes())? {
                [] => self
                    .0
                    .get(at + 1)
                    .map(OsString::as_os_str)
                    .filter(|next| !next.as_bytes().starts_with(b"--")),
                [b'=', value @ ..] => Some(OsStr::from_bytes(value)),
                _ => None,
            }
        })
    }
}
