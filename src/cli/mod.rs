//! Flags in, one library call, output. A file for each command.

mod bench;
mod check;
mod close;
mod command;
mod completions;
mod demo;
mod doctor;
mod flags;
mod import;
mod init;
mod log;
mod maintain;
mod man;
mod migrate;
mod output;
mod palette;
mod plan;
mod progress;
mod rejects;
mod replay;
mod report;
mod rollback;
mod run;
mod sandbox;
mod scheduling;
mod schema;
mod selftest;
mod status;
mod verify;

use std::ffi::OsString;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Parser;

use self::command::Cli;
use self::flags::Words;
use self::output::Output;
use self::scheduling::Scheduling;
use crate::error::{Error, ErrorKind};
use crate::interrupt::Interrupt;
use crate::secret::without_passwords;

const SIGNAL_ECHO: Duration = Duration::from_millis(200);

/// Runs the `flatload` command with these arguments, the first being the program's name.
///
/// It handles Ctrl-C for the whole process, so call it once.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    let arguments: Vec<_> = arguments.into_iter().collect();
    let words = Words::of(&arguments);
    let Cli { command, mut globals, scheduling } = match Cli::try_parse_from(&arguments) {
        Ok(cli) => cli,
        Err(help) if !help.use_stderr() => {
            let _ = help.print();
            return ExitCode::SUCCESS;
        }
        Err(mistake) => return refuse(&arguments, mistake),
    };
    globals.gather_repeated(words);
    handle_signals(globals.interrupt.clone());
    let job = scheduling.start(words, globals.quiet);
    let output = command.execute(&globals).unwrap_or_else(Output::from);
    job.finish(output.without_passwords_of(&arguments), globals.json, &globals.interrupt)
}

/// A mistake in a scheduler's command line must be heard of like any other failure.
fn refuse(arguments: &[OsString], mistake: clap::Error) -> ExitCode {
    // Clap quotes whole arguments and pieces of them, so it gets to see only masked ones.
    let masked = arguments.iter().map(|argument| without_passwords(&argument.to_string_lossy()));
    let text = Cli::try_parse_from(masked).err().unwrap_or(mistake).to_string();
    let (error, words) =
        (Error::invalid(text.trim_start_matches("error: ").trim_end()), Words::of(arguments));
    let output = if words.has("run") || words.has("replay") { run::failure(error) } else { error.into() };
    let interrupt = Interrupt::default();
    handle_signals(interrupt.clone());
    let job = Scheduling::salvaged(words).start(words, words.has("--quiet") || words.has("-q"));
    job.finish(output, words.has("--json"), &interrupt)
}

/// The first signal asks for a clean stop. A later one ends the process, which is safe too. `timeout` and shells
/// pass one signal on twice, so an echo does not count.
fn handle_signals(interrupt: Interrupt) {
    let mut first = None;
    // This fails only in a program that has a handler of its own.
    let _ = ctrlc::set_handler(move || {
        if interrupt.request() && first.is_some_and(|first: Instant| first.elapsed() > SIGNAL_ECHO) {
            std::process::exit(ErrorKind::Failed.exit_code().into());
        }
        first.get_or_insert_with(Instant::now);
    });
}
