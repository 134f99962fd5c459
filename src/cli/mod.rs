//! The command line. Each command has a file here, which reads its flags, makes one call into the library, and formats
//! the result.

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
mod signals;
mod status;
mod verify;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::Parser;

use self::command::Cli;
use self::flags::Words;
use self::output::Output;
use self::scheduling::Scheduling;
use crate::error::Error;
use crate::interrupt::Interrupt;
use crate::secret::without_passwords;

/// Runs the `flatload` command with these arguments, the first being the program's name.
///
/// It handles Ctrl-C for the whole process, and installs the global `tracing` subscriber that writes the lines on stderr
/// unless the program has one already. So call it once.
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
    signals::handle(globals.interrupt.clone());
    let job = scheduling.start(words, globals.quiet);
    let finish = |output: Output| {
        job.finish(output.without_passwords_of(&arguments), globals.json, &globals.interrupt)
    };
    let is_safe_to_abandon = command.is_safe_to_abandon();
    let execute = || command.execute(&globals).unwrap_or_else(Output::from);
    if !is_safe_to_abandon {
        return finish(execute()).into();
    }
    let abandon = || finish(failure(words, Error::failed("interrupted, and ended without cleaning up")));
    finish(signals::with_deadline(&globals.interrupt, execute, abandon)).into()
}

/// The output of a failure, with the fields that the command's JSON always has.
fn failure(words: Words, error: Error) -> Output {
    if words.has("run") || words.has("replay") { run::failure(error) } else { error.into() }
}

/// Ends a command whose line clap has refused. A scheduler must hear of that mistake as of any other failure.
fn refuse(arguments: &[OsString], mistake: clap::Error) -> ExitCode {
    // Clap quotes whole arguments and pieces of them, so it gets to see only masked ones.
    let masked = arguments.iter().map(|argument| without_passwords(&argument.to_string_lossy()));
    let text = Cli::try_parse_from(masked).err().unwrap_or(mistake).to_string();
    let error = Error::invalid(text.trim_start_matches("error: ").trim_end());
    let words = Words::of(arguments);
    let interrupt = Interrupt::default();
    signals::handle(interrupt.clone());
    let job = Scheduling::salvaged(words).start(words, words.has("--quiet") || words.has("-q"));
    job.finish(failure(words, error), words.has("--json"), &interrupt).into()
}
