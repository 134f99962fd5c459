use clap::{Args, CommandFactory};
use clap_complete::Shell;
use serde_json::json;

use super::command::Cli;
use super::output::Output;
use crate::error::Result;

/// Prints a script that completes flatload's commands and flags in a shell
#[derive(Args)]
#[command(after_help = "Examples:
  flatload completions bash > ~/.local/share/bash-completion/completions/flatload
  flatload completions fish > ~/.config/fish/completions/flatload.fish")]
pub struct Completions {
    /// The shell to write for
    shell: Shell,
}

impl Completions {
    pub fn execute(self) -> Result<Output> {
        // The generator would offer hidden commands too.
        let all = Cli::command();
        let mut visible = clap::Command::new("flatload")
            .version(env!("CARGO_PKG_VERSION"))
            .args(all.get_arguments())
            .subcommands(all.get_subcommands().filter(|command| !command.is_hide_set()));
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut visible, all.get_name(), &mut script);
        let script = String::from_utf8_lossy(&script);
        Ok(Output::new(script.to_string(), json!({ "script": script })))
    }
}
