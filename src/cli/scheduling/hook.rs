//! Runs the operator's command with the result on its standard input, for a limited time.

use std::env;
use std::ffi::{OsStr, OsString};
use std::io::{self, PipeReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use parking_lot::Mutex;

use crate::interrupt::Interrupt;
use crate::secret;

const POLL: Duration = Duration::from_millis(10);
/// How long to wait for a hook's output after it has ended. What it leaves running in the background may keep that
/// output open for ever.
const LAST_WORDS: Duration = Duration::from_millis(500);
/// The most bytes of output that are kept. They are the last ones, since that is where a command says what went wrong.
const MAX_PRINTED: usize = 64 * 1024;

/// Variables whose names start with this are meant for hooks, whatever they hold.
const FOR_HOOKS: &str = "FLATLOAD_HOOK_";

pub struct Ended {
    /// The hook's stdout and stderr together.
    pub printed: String,
    pub problem: Option<String>,
}

pub fn run(line: &OsStr, input: String, limit: Duration, interrupt: &Interrupt) -> Ended {
    let printed = Arc::default();
    let Secrets { withheld, values } = Secrets::of_environment();
    let problem = start(line, input, &withheld).and_then(|(mut child, output)| {
        let closed = collect(output, Arc::clone(&printed));
        let problem = wait(&mut child, limit, interrupt);
        let _ = closed.recv_timeout(LAST_WORDS);
        problem
    });
    let printed = secret::without(&String::from_utf8_lossy(&printed.lock()), &values);
    Ended { printed, problem: problem.unwrap_or_else(|error| Some(format!("could not be run: {error}"))) }
}

struct Secrets {
    /// The variables that a hook does not inherit.
    withheld: Vec<OsString>,
    /// The values that are masked in the hook's output.
    values: Vec<String>,
}

impl Secrets {
    fn of_environment() -> Self {
        let known = secret::all();
        let mut secrets = Self { withheld: Vec::new(), values: known.clone() };
        for (variable, value) in env::vars_os() {
            let name = variable.to_string_lossy();
            let value = value.to_string_lossy().into_owned();
            if secret::is_secret(&name, &value) {
                secrets.values.push(secret::password_in(&value).unwrap_or(&value).to_owned());
            } else if !known.contains(&value) {
                continue;
            }
            if !name.starts_with(FOR_HOOKS) {
                secrets.withheld.push(variable);
            }
        }
        secrets
    }
}

/// Starts the hook in a process group of its own, so that all of a pipeline can be ended.
fn start(line: &OsStr, input: String, withheld: &[OsString]) -> io::Result<(Child, PipeReader)> {
    let (output, writer) = io::pipe()?;
    let mut shell = Command::new("/bin/sh");
    shell.arg("-c").arg(line).process_group(0);
    for variable in withheld {
        shell.env_remove(variable);
    }
    let mut child = shell.stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer).spawn()?;
    let mut stdin = child.stdin.take().expect("it is piped");
    // A hook need not read its input.
    thread::spawn(move || stdin.write_all(input.as_bytes()));
    Ok((child, output))
}

/// Gathers the output into `printed` on another thread. The returned channel closes when the output does.
fn collect(mut output: PipeReader, printed: Arc<Mutex<Vec<u8>>>) -> Receiver<()> {
    let (open, closed) = crossbeam_channel::bounded(0);
    thread::spawn(move || {
        let _open = open;
        let mut chunk = [0; 8192];
        while let Ok(length @ 1..) = output.read(&mut chunk) {
            let mut printed = printed.lock();
            printed.extend(&chunk[..length]);
            let excess = printed.len().saturating_sub(MAX_PRINTED);
            printed.drain(..excess);
        }
    });
    closed
}

fn wait(child: &mut Child, limit: Duration, interrupt: &Interrupt) -> io::Result<Option<String>> {
    // The signal that stopped the command must not stop the hook that tells of it.
    let start = Instant::now();
    let was_interrupted = interrupt.requested();
    let problem = loop {
        match child.try_wait()? {
            Some(status) => return Ok((!status.success()).then(|| format!("ended with {status}"))),
            None if start.elapsed() > limit => {
                break format!("was killed after {}, its --hook-timeout", humantime::format_duration(limit));
            }
            None if interrupt.requested() && !was_interrupted => break "was interrupted".into(),
            None => thread::sleep(POLL),
        }
    };
    Ok(Some(match killpg(Pid::from_raw(child.id().cast_signed()), Signal::SIGKILL) {
        Ok(()) => problem,
        Err(error) => format!("did not end, and cannot be killed: {error}"),
    }))
}
