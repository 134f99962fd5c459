//! A private MySQL or MariaDB server on loopback, in a temporary folder, gone when it is dropped.

mod commands;
mod installation;
mod supervisor;

use std::io::{self, Read};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fmt, fs};

use commands::{DATABASE, PID_FILE};
use installation::Installation;
use supervisor::Supervisor;

use crate::error::{Error, Result};
use crate::interrupt::Interrupt;

const POLL: Duration = Duration::from_millis(25);
/// This is generous, since a server may first have to write gigabytes of redo log to a slow disk.
const START_TIMEOUT: Duration = Duration::from_secs(300);
const PORT_ATTEMPTS: u32 = 5;
const LOG_TAIL_LINES: usize = 15;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum ServerKind {
    Mysql,
    Mariadb,
}

impl fmt::Display for ServerKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Mysql => "MySQL",
            Self::Mariadb => "MariaDB",
        })
    }
}

pub struct Sandbox {
    supervisor: Supervisor,
    installation: Installation,
    server_options: Vec<String>,
    password: String,
    url: String,
}

impl Sandbox {
    /// Returns once the server accepts connections. `server_options` override the sandbox's own settings.
    pub fn start(kind: Option<ServerKind>, server_options: &[String], interrupt: &Interrupt) -> Result<Self> {
        commands::check_options(server_options)?;
        let installation = Installation::find(kind);
        // Ctrl-C also ends the programs asked for their version, which would look like a missing server.
        interrupt.check()?;
        let installation = installation?;

        let mut supervisor = Supervisor::new().map_err(|error| {
            Error::failed(format!("cannot set up a folder in {}: {error}", std::env::temp_dir().display()))
        })?;
        let password = random_password()?;
        let port = initialise(&mut supervisor, &installation, &password, server_options, interrupt)
            .and_then(|()| serve(&mut supervisor, &installation, server_options, interrupt));
        interrupt.check()?;
        let port = port.map_err(|error| error.during(format_args!("cannot start {installation}")))?;

        let url = url(&password, port);
        let server_options = server_options.to_vec();
        Ok(Self { supervisor, installation, server_options, password, url })
    }

    /// Starts a server that has stopped again, on the same data. Its port may change.
    pub fn restart(&mut self, interrupt: &Interrupt) -> Result<()> {
        // A killed server leaves this behind, where it would be taken for a sign of the new one.
        let _ = fs::remove_file(self.folder().join(PID_FILE));
        let port = serve(&mut self.supervisor, &self.installation, &self.server_options, interrupt);
        interrupt.check()?;
        let port =
            port.map_err(|error| error.during(format_args!("cannot restart {}", self.installation)))?;
        self.url = url(&self.password, port);
        Ok(())
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// The server's name and version, such as "MariaDB 10.11.19".
    pub fn description(&self) -> String {
        self.installation.to_string()
    }

    /// The temporary folder. Whatever is put there is removed with the server.
    pub fn folder(&self) -> &Path {
        self.supervisor.folder()
    }

    pub fn is_running(&mut self) -> bool {
        matches!(self.supervisor.exit_status(), Ok(None))
    }
}

fn url(password: &str, port: u16) -> String {
    format!("mysql://root:{password}@{}:{port}/{DATABASE}", Ipv4Addr::LOCALHOST)
}

fn initialise(
    supervisor: &mut Supervisor,
    installation: &Installation,
    password: &str,
    server_options: &[String],
    interrupt: &Interrupt,
) -> Result<()> {
    commands::prepare_folder(installation, supervisor.folder(), password).map_err(failed)?;
    let command = commands::initialise(installation, supervisor.folder(), server_options)?;
    supervisor.spawn(&command).map_err(failed)?;
    let deadline = Instant::now() + START_TIMEOUT;
    loop {
        match supervisor.exit_status().map_err(failed)? {
            Some(status) if status.success() => return Ok(()),
            Some(status) => return Err(with_log(supervisor, format!("its set-up failed ({status})"))),
            None => pause(supervisor, deadline, interrupt)?,
        }
    }
}

/// Starts the server and returns its port.
fn serve(
    supervisor: &mut Supervisor,
    installation: &Installation,
    server_options: &[String],
    interrupt: &Interrupt,
) -> Result<u16> {
    let requested_port = commands::requested_port(server_options)?;
    let mut attempt = 1;
    loop {
        let port = requested_port.map_or_else(free_port, Ok).map_err(failed)?;
        let command = commands::serve(installation, supervisor.folder(), port, server_options);
        supervisor.spawn(&command).map_err(failed)?;
        let Err(error) = wait_until_ready(supervisor, port, interrupt) else { return Ok(port) };
        // Another program can take the port between our look and the server's bind.
        let lost_port = requested_port.is_none() && supervisor.log().contains("Bind on TCP/IP port");
        if !lost_port || attempt == PORT_ATTEMPTS {
            return Err(error);
        }
        attempt += 1;
    }
}

fn wait_until_ready(supervisor: &mut Supervisor, port: u16, interrupt: &Interrupt) -> Result<()> {
    let deadline = Instant::now() + START_TIMEOUT;
    loop {
        if let Some(status) = supervisor.exit_status().map_err(failed)? {
            return Err(with_log(supervisor, format!("it stopped ({status})")));
        }
        // The pid file follows the bind, so the port is ours. The greeting follows the init file.
        if fs::exists(supervisor.folder().join(PID_FILE)).map_err(failed)? && greets(port).is_ok() {
            return Ok(());
        }
        pause(supervisor, deadline, interrupt)?;
    }
}

fn greets(port: u16) -> io::Result<()> {
    let patience = Duration::from_millis(250);
    let mut stream = TcpStream::connect_timeout(&(Ipv4Addr::LOCALHOST, port).into(), patience)?;
    stream.set_read_timeout(Some(patience))?;
    stream.read_exact(&mut [0])
}

fn pause(supervisor: &Supervisor, deadline: Instant, interrupt: &Interrupt) -> Result<()> {
    if Instant::now() > deadline {
        return Err(with_log(supervisor, format!("it was not ready after {} s", START_TIMEOUT.as_secs())));
    }
    interrupt.sleep(POLL)
}

fn free_port() -> io::Result<u16> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port())
}

fn random_password() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| Error::failed(format!("cannot make a password: {error}")))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

fn with_log(supervisor: &Supervisor, what_happened: String) -> Error {
    let log = supervisor.log();
    let lines: Vec<&str> = log.lines().filter(|line| !line.trim().is_empty()).collect();
    // mariadb-install-db follows the cause with a page of general advice.
    let end = lines.iter().position(|line| line.starts_with("Installation of system tables failed"));
    let end = end.unwrap_or(lines.len());
    let tail = lines[end.saturating_sub(LOG_TAIL_LINES)..end].join("\n  ");
    if tail.is_empty() {
        return Error::failed(what_happened);
    }
    Error::failed(format!("{what_happened}. Its log ends:\n  {tail}"))
}

fn failed(error: io::Error) -> Error {
    Error::failed(error.to_string())
}
