use std::path::{Path, PathBuf};
use std::{fs, io};

use clap::{Args, Command, CommandFactory, ValueHint};
use clap_mangen::roff::{Roff, roman};
use serde_json::json;

use super::command::Cli;
use super::output::Output;
use crate::error::{Error, Result};

/// Writes the man pages: flatload.1, and one for each command
#[derive(Args)]
#[command(after_help = "Example:\n  flatload man ~/.local/share/man/man1")]
pub struct Man {
    /// Where to put them; it is made if it is missing
    #[arg(value_hint = ValueHint::DirPath)]
    folder: PathBuf,
}

impl Man {
    pub fn execute(self) -> Result<Output> {
        let mut cli = Cli::command().disable_help_subcommand(true);
        let folder = self.folder.display();
        cli.build();
        let pages = fs::create_dir_all(&self.folder)
            .and_then(|()| write_pages(&cli, &self.folder))
            .map_err(|error| Error::failed(format!("cannot write the pages to {folder}: {error}")))?;
        Ok(Output::new(format!("Wrote {} pages to {folder}.\n", pages.len()), json!({ "pages": pages })))
    }
}

/// Writes the pages of the command and of all commands below it, and returns their names.
fn write_pages(command: &Command, folder: &Path) -> io::Result<Vec<String>> {
    let man = clap_mangen::Man::new(command.clone().after_help(None))
        .source(concat!("flatload ", env!("CARGO_PKG_VERSION")))
        .manual("User Commands");
    let mut page = Vec::new();
    man.render(&mut page)?;
    closing_sections(&command.get_after_help().map(ToString::to_string).unwrap_or_default())
        .to_writer(&mut page)?;
    fs::write(folder.join(man.get_filename()), page)?;
    let mut names = vec![man.get_filename()];
    for inner in command.get_subcommands().filter(|inner| !inner.is_hide_set()) {
        names.extend(write_pages(inner, folder)?);
    }
    Ok(names)
}

/// Turns the help's closing text into sections. Left to itself the generator would call all of it EXTRA, and break the
/// examples' lines.
fn closing_sections(after_help: &str) -> Roff {
    let mut roff = Roff::new();
    for paragraph in after_help.split("\n\n") {
        match paragraph.split_once(":\n") {
            Some((heading, lines)) => {
                roff.control("SH", [heading.to_uppercase().as_str()]).control("nf", []);
                for line in lines.lines() {
                    roff.text([roman(line.trim_start())]);
                }
                roff.control("fi", [])
            }
            None => roff.control("PP", []).text([roman(paragraph)]),
        };
    }
    roff
}
