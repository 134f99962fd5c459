use std::time::Duration;

use clap::Args;
use serde_json::json;

use super::flags::Globals;
use super::output::Output;
use super::progress::Progress;
use crate::error::{Error, Result};
use crate::tools::sandbox;
use crate::tools::sandbox::ServerKind;

/// Starts a private server, prints its URL, and runs until interrupted
#[derive(Args)]
#[command(after_help = "Example:\n  flatload sandbox --server mysql -- --innodb-buffer-pool-size=2G")]
pub struct Sandbox {
    /// Which server [default: MariaDB if it is installed, else MySQL]
    #[arg(long)]
    server: Option<ServerKind>,
    /// Whenever the server stops, starts it again on the same data and prints its URL again
    #[arg(long)]
    restart: bool,
    /// Options for the server itself
    #[arg(last = true)]
    server_options: Vec<String>,
}

impl Sandbox {
    pub fn execute(self, globals: &Globals) -> Result<Output> {
        let mut sandbox = sandbox::Sandbox::start(self.server, &self.server_options, &globals.interrupt)?;
        announce(&sandbox, globals);
        while globals.interrupt.sleep(Duration::from_millis(100)).is_ok() {
            if sandbox.is_running() {
                continue;
            }
            if !self.restart {
                return Ok(Output::default().with_error(Some(Error::failed("the server has stopped"))));
            }
            sandbox.restart(&globals.interrupt)?;
            announce(&sandbox, globals);
        }
        Ok(Output::default())
    }
}

fn announce(sandbox: &sandbox::Sandbox, globals: &Globals) {
    let url = sandbox.url();
    let server = sandbox.description();
    Progress::new(globals.quiet).line(&format!("{server} is running. Ctrl-C stops it and deletes its data."));
    Output::new(format!("{url}\n"), json!({ "url": url, "server": server })).print(globals.json);
}
