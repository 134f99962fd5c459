//! The process that loads one day of a benchmark. Its order comes on standard input, as that holds the password.

use std::io::{self, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use clap::Args;
use serde::{Deserialize, Serialize};

use crate::cli::flags::Globals;
use crate::cli::output::Output;
use crate::error::{Error, Result};
use crate::interrupt::Interrupt;
use crate::tools::bench::{Day, Measured, Order};

const POLL: Duration = Duration::from_millis(50);

#[derive(Args)]
#[command(hide = true)]
pub struct BenchDay {}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Reply {
    day: Option<Day>,
    notes: Vec<String>,
    #[serde(skip_serializing)]
    error: Option<String>,
}

impl BenchDay {
    pub fn execute(self, globals: &Globals) -> Result<Output> {
        let order: Order = serde_json::from_reader(io::stdin().lock())
            .map_err(|_| Error::invalid("this command is only for `bench`"))?;
        let (day, notes) = order.carry_out(&globals.interrupt)?;
        Ok(Output::new(String::new(), Reply { day: Some(day), notes, error: None }))
    }
}

pub fn start(order: &Order, interrupt: &Interrupt) -> Result<Measured> {
    let run = || -> io::Result<_> {
        let mut command = Command::new(std::env::current_exe()?);
        let mut child = command
            .args(["bench-day", "--json"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        child.stdin.take().expect("it is piped").write_all(&serde_json::to_vec(order)?)?;
        let stdout = child.stdout.take().expect("it is piped");
        let (sender, output) = crossbeam_channel::bounded(1);
        std::thread::spawn(move || sender.send(io::read_to_string(stdout)));
        loop {
            match output.recv_timeout(POLL) {
                Ok(text) => return Ok((child.wait()?, text?)),
                Err(_) if interrupt.requested() => child.kill()?,
                Err(_) => {}
            }
        }
    };
    let (status, text) =
        run().map_err(|error| Error::failed(format!("cannot run the day's load: {error}")))?;
    interrupt.check()?;
    let Reply { day, notes, error } = serde_json::from_str(&text).unwrap_or_default();
    Ok((day.ok_or_else(|| Error::failed(error.unwrap_or(format!("the load ended with {status}"))))?, notes))
}
