//! The command line, and which file serves each command.

use clap::{Parser, Subcommand};

use super::flags::Globals;
use super::output::Output;
use super::scheduling::Scheduling;
use super::{
    bench, close, completions, demo, doctor, import, init, maintain, man, migrate, plan, rejects, replay,
    report, rollback, run, sandbox, schema, selftest, status, verify,
};
use crate::commands::close::Closing;
use crate::error::Result;

/// Loads each business day into a star schema by partition exchange, in flat time.
#[derive(Parser)]
#[command(name = "flatload", version, after_help = AFTER_HELP)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub globals: Globals,
    #[command(flatten)]
    pub scheduling: Scheduling,
}

const AFTER_HELP: &str = "\
Examples:
  flatload demo
  flatload init --url mysql://etl@db.example/dwh
  flatload run --date yesterday --url mysql://etl@db.example/dwh

Exit codes:
  0  done
  1  the server, the network or the machine failed; run it again
  2  wrong flags, warehouse file or table design
  3  the input was refused; that day is unchanged
  4  busy: another run or a blocking transaction; run it again
  5  a check found something wrong, or the warehouse is stale";

#[derive(Subcommand)]
pub enum Command {
    Init(init::Init),
    Plan(plan::Plan),
    Run(run::Run),
    Rollback(rollback::Rollback),
    Replay(replay::Replay),
    /// Makes a period final, so that nothing can change it
    #[command(
        after_help = "Examples:\n  flatload close --period 2024-03\n  flatload close --period last-month"
    )]
    Close(close::Close),
    /// Lets a closed period change again
    #[command(after_help = "Example:\n  flatload reopen --period 2024-03")]
    Reopen(close::Close),
    Maintain(maintain::Maintain),
    Status(status::Status),
    Verify(verify::Verify),
    Rejects(rejects::Rejects),
    Report(report::Report),
    Doctor(doctor::Doctor),
    Import(import::Import),
    Migrate(migrate::Migrate),
    Selftest(selftest::Selftest),
    Bench(Box<bench::Bench>),
    BenchDay(bench::BenchDay),
    Demo(demo::Demo),
    Sandbox(sandbox::Sandbox),
    Completions(completions::Completions),
    Man(man::Man),
    Schema(schema::Schema),
}

impl Command {
    /// Whether the next command can clean up after this one. No other command would remove scratch tables or a private
    /// server.
    pub fn is_safe_to_abandon(&self) -> bool {
        !matches!(self, Self::Selftest(_) | Self::Bench(_) | Self::Demo(_) | Self::Sandbox(_))
    }

    pub fn execute(self, globals: &Globals) -> Result<Output> {
        match self {
            Self::Init(command) => command.execute(globals),
            Self::Plan(command) => command.execute(globals),
            Self::Run(command) => command.execute(globals),
            Self::Rollback(command) => command.execute(globals),
            Self::Replay(command) => command.execute(globals),
            Self::Close(command) => command.execute(globals, Closing::Close),
            Self::Reopen(command) => command.execute(globals, Closing::Reopen),
            Self::Maintain(command) => command.execute(globals),
            Self::Status(command) => command.execute(globals),
            Self::Verify(command) => command.execute(globals),
            Self::Rejects(command) => command.execute(globals),
            Self::Report(command) => command.execute(globals),
            Self::Doctor(command) => command.execute(globals),
            Self::Import(command) => command.execute(globals),
            Self::Migrate(command) => command.execute(globals),
            Self::Selftest(command) => command.execute(globals),
            Self::Bench(command) => command.execute(globals),
            Self::BenchDay(command) => command.execute(globals),
            Self::Demo(command) => command.execute(globals),
            Self::Sandbox(command) => command.execute(globals),
            Self::Completions(command) => command.execute(),
            Self::Man(command) => command.execute(),
            Self::Schema(command) => command.execute(),
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    /// Each visible command, with the words that call it.
    fn all_commands(command: &clap::Command, path: &[&str]) -> Vec<(Vec<String>, clap::Command)> {
        let path = [path, &[command.get_name()]].concat();
        let visible = command.get_subcommands().filter(|inner| !inner.is_hide_set());
        let this = (path.iter().map(ToString::to_string).collect(), command.clone());
        std::iter::once(this).chain(visible.flat_map(|inner| all_commands(inner, &path))).collect()
    }

    #[test]
    fn the_help_of_each_command_has_an_example_of_it_and_all_examples_parse() {
        let commands = all_commands(&Cli::command(), &[]);
        assert!(commands.iter().any(|(path, _)| path == &["flatload", "rejects", "retry"]));
        for (path, mut command) in commands {
            let help = command.render_long_help().to_string();
            let lines = help.lines().skip_while(|line| !["Example:", "Examples:"].contains(line)).skip(1);
            let examples: Vec<_> = lines
                .take_while(|line| !line.is_empty())
                .map(|line| shlex::split(line).unwrap_or_else(|| panic!("no shell would take {line}")))
                .collect();
            assert!(examples.iter().any(|words| words.starts_with(&path)), "{path:?} has no example");
            for words in examples {
                let parsed = Cli::try_parse_from(words.iter().take_while(|word| *word != ">"));
                assert_eq!(parsed.err().map(|error| error.to_string()), None, "{words:?}");
            }
        }
    }

    #[test]
    fn each_command_and_flag_says_what_it_does() {
        for (path, command) in all_commands(&Cli::command(), &[]) {
            assert!(command.get_about().is_some(), "{path:?}");
            for argument in command.get_arguments() {
                assert!(argument.get_help().is_some(), "{path:?} {}", argument.get_id());
            }
        }
    }
}
