//! The files and command lines that set up and run a server. Every command runs in the sandbox's folder.

use std::ffi::OsString;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::Path;
use std::process::Command;
use std::{fs, io};

use super::ServerKind;
use super::installation::Installation;
use crate::error::{Error, Result};

pub const DATABASE: &str = "flatload";
pub const PID_FILE: &str = "server.pid";
const INIT_FILE: &str = "init.sql";
const DATA_FOLDER: &str = "data";
const TEMPORARY_FOLDER: &str = "tmp";
/// A link to the installation. `mariadb-install-db` splits paths at spaces, so it gets only relative ones.
const BASE_LINK: &str = "base";

/// The accounts, the readiness check and the clean-up depend on these.
const RESERVED_OPTIONS: [&str; 5] = ["daemonize", "datadir", "init-file", "pid-file", "skip-networking"];
/// A server refuses to start when these differ from what its data folder was made with.
const OPTIONS_FIXED_AT_SET_UP: [&str; 2] = ["innodb-page-size", "lower-case-table-names"];

pub fn check_options(options: &[String]) -> Result<()> {
    match options.iter().find(|option| RESERVED_OPTIONS.contains(&option_name(option).as_str())) {
        Some(option) => Err(Error::invalid(format!("a sandbox cannot take the server option {option}"))),
        None => requested_port(options).map(drop),
    }
}

pub fn requested_port(options: &[String]) -> Result<Option<u16>> {
    let Some(option) = options.iter().rfind(|option| option_name(option) == "port") else { return Ok(None) };
    match option.split_once('=').and_then(|(_, port)| port.parse().ok()) {
        Some(port @ 1..) => Ok(Some(port)),
        _ => Err(Error::invalid(format!("{option}: write --port=NUMBER, from 1 to 65535"))),
    }
}

fn option_name(option: &str) -> String {
    let name = option.split_once('=').map_or(option, |(name, _)| name);
    name.strip_prefix("--").unwrap_or_default().replace('_', "-")
}

pub fn prepare_folder(installation: &Installation, folder: &Path, password: &str) -> io::Result<()> {
    fs::create_dir(folder.join(TEMPORARY_FOLDER))?;
    symlink(installation.base(), folder.join(BASE_LINK))?;
    // The server runs this at each start, before it accepts a connection.
    let statements = format!(
        "ALTER USER root@localhost IDENTIFIED BY '{password}';\n\
         CREATE USER IF NOT EXISTS root@'127.0.0.1' IDENTIFIED BY '{password}';\n\
         GRANT ALL ON *.* TO root@'127.0.0.1' WITH GRANT OPTION;\n\
         CREATE DATABASE IF NOT EXISTS {DATABASE};\n"
    );
    fs::write(folder.join(INIT_FILE), statements)
}

/// Creates the data folder and the system tables.
pub fn initialise(installation: &Installation, folder: &Path, options: &[String]) -> Result<Command> {
    let mut command = match installation.kind {
        ServerKind::Mysql => {
            let mut command = server(installation, folder);
            command.args(["--initialize-insecure", "--innodb-flush-log-at-trx-commit=0"]);
            command
        }
        ServerKind::Mariadb => mariadb_install_db(installation, folder)?,
    };
    command.args(
        options.iter().filter(|option| OPTIONS_FIXED_AT_SET_UP.contains(&option_name(option).as_str())),
    );
    Ok(command)
}

fn mariadb_install_db(installation: &Installation, folder: &Path) -> Result<Command> {
    let base = installation.base();
    let script = ["bin/mariadb-install-db", "scripts/mariadb-install-db"]
        .into_iter()
        .find(|script| base.join(script).is_file())
        .ok_or_else(|| Error::failed(format!("{} has no bin/mariadb-install-db", base.display())))?;
    let mut command = installation.command(&Path::new(BASE_LINK).join(script));
    command
        .arg("--no-defaults")
        .arg(format!("--basedir=./{BASE_LINK}"))
        .arg(format!("--datadir=./{DATA_FOLDER}"))
        .args(["--auth-root-authentication-method=socket", "--auth-root-socket-user=root"])
        .args(["--skip-test-db", "--skip-name-resolve"])
        .env("TMPDIR", folder.join(TEMPORARY_FOLDER));
    Ok(command)
}

pub fn serve(installation: &Installation, folder: &Path, port: u16, options: &[String]) -> Command {
    let mut command = server(installation, folder);
    command
        .args(["--bind-address=127.0.0.1", &format!("--port={port}"), "--skip-name-resolve"])
        // The path is relative to the data folder, because a socket's path is limited to about 100 bytes.
        .arg("--socket=server.sock")
        .arg(path_option("pid-file", &folder.join(PID_FILE)))
        .arg(path_option("init-file", &folder.join(INIT_FILE)))
        .args(["--local-infile=1", "--skip-log-bin"]);
    if installation.kind == ServerKind::Mysql {
        command.arg("--mysqlx=OFF");
    }
    command.args(options);
    command
}

fn server(installation: &Installation, folder: &Path) -> Command {
    let mut command = installation.command(&installation.server);
    command
        .arg("--no-defaults")
        .arg(path_option("basedir", installation.base()))
        .arg(path_option("datadir", &folder.join(DATA_FOLDER)))
        .arg(path_option("tmpdir", &folder.join(TEMPORARY_FOLDER)));
    // Servers refuse to run as root unless told to. We made the folder, so its owner is our user.
    if fs::metadata(folder).is_ok_and(|metadata| metadata.uid() == 0) {
        command.arg("--user=root");
    }
    command
}

fn path_option(name: &str, path: &Path) -> OsString {
    let mut option = OsString::from(format!("--{name}="));
    option.push(path);
    option
}

#[cfg(test)]
mod tests {
    use super::*;

    fn options(line: &str) -> Vec<String> {
        line.split_whitespace().map(String::from).collect()
    }

    #[test]
    fn the_last_port_option_wins() {
        assert_eq!(requested_port(&options("--port=1 --port=2 --port-open-timeout=3")).unwrap(), Some(2));
        assert_eq!(requested_port(&options("--local-infile=0")).unwrap(), None);
        assert!(requested_port(&options("--port=0")).is_err());
    }

    #[test]
    fn replacing_the_file_that_sets_the_password_is_refused() {
        assert!(check_options(&options("--init_file=mine.sql")).is_err());
        assert!(check_options(&options("--init-connect=SET")).is_ok());
    }
}
