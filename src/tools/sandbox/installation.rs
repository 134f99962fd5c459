//! Finds an installed server. `scripts/install.sh` looks in the same places, and fills the cache.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fmt};

use super::ServerKind;
use crate::error::{Error, Result};

/// Where packages put servers, often off an ordinary user's PATH.
const SYSTEM_FOLDERS: [&str; 5] =
    ["/usr/sbin", "/usr/libexec", "/usr/local/sbin", "/usr/local/mysql/bin", "/opt/homebrew/bin"];

pub struct Installation {
    pub kind: ServerKind,
    pub version: String,
    pub server: PathBuf,
    /// Shared libraries that the machine lacks, unpacked beside a cached server.
    libraries: Option<PathBuf>,
}

impl fmt::Display for Installation {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} {}", self.kind, self.version)
    }
}

impl Installation {
    /// Without a `wanted` kind MariaDB comes first, because it starts several times as fast.
    pub fn find(wanted: Option<ServerKind>) -> Result<Self> {
        let mut fallback = None;
        for installation in candidates().filter_map(|(server, libraries)| Self::identify(&server, libraries))
        {
            if installation.kind == wanted.unwrap_or(ServerKind::Mariadb) {
                return Ok(installation);
            }
            if wanted.is_none() {
                fallback.get_or_insert(installation);
            }
        }
        fallback.ok_or_else(|| not_installed(wanted))
    }

    fn identify(server: &Path, libraries: Option<PathBuf>) -> Option<Self> {
        let server = server.canonicalize().ok()?;
        let mut command = command(&server, libraries.as_deref());
        let output = command.args(["--no-defaults", "--version"]).stdin(Stdio::null()).output().ok()?;
        let (kind, version) = parse_version(&String::from_utf8_lossy(&output.stdout))?;
        Some(Self { kind, version, server, libraries })
    }

    /// The folder above the server's `bin`, `sbin` or `libexec`.
    pub fn base(&self) -> &Path {
        self.server.ancestors().nth(2).unwrap_or(Path::new("/"))
    }

    /// A command for one of this installation's programs.
    pub fn command(&self, program: &Path) -> Command {
        command(program, self.libraries.as_deref())
    }
}

fn command(program: &Path, libraries: Option<&Path>) -> Command {
    let mut command = Command::new(program);
    if let Some(libraries) = libraries {
        let mut search_path = libraries.as_os_str().to_owned();
        if let Some(inherited) = env::var_os("LD_LIBRARY_PATH").filter(|value| !value.is_empty()) {
            search_path.push(":");
            search_path.push(inherited);
        }
        command.env("LD_LIBRARY_PATH", search_path);
    }
    command
}

/// Paths where a server may be, best first, each with its folder of extra libraries.
fn candidates() -> impl Iterator<Item = (PathBuf, Option<PathBuf>)> {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders: Vec<PathBuf> = env::split_paths(&path).chain(SYSTEM_FOLDERS.map(PathBuf::from)).collect();
    let installed =
        folders.into_iter().flat_map(|folder| ["mariadbd", "mysqld"].map(|name| folder.join(name)));
    let cached = cache_folder().into_iter().flat_map(|cache| {
        [
            (cache.join("mariadb/usr/sbin/mariadbd"), Some(cache.join("mariadb/libraries"))),
            (cache.join("mysql/bin/mysqld"), None),
        ]
    });
    installed.map(|server| (server, None)).chain(cached)
}

fn cache_folder() -> Option<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let folder = variable("FLATLOAD_CACHE")
        .or_else(|| Some(variable("XDG_CACHE_HOME")?.join("flatload")))
        .or_else(|| Some(env::home_dir()?.join(".cache/flatload")))?;
    std::path::absolute(folder).ok()
}

/// MariaDB also installs itself as `mysqld`, so only this line tells the two apart.
fn parse_version(line: &str) -> Option<(ServerKind, String)> {
    let full_version = line.split_once(" Ver ")?.1.split_whitespace().next()?;
    let kind = if full_version.contains("MariaDB") { ServerKind::Mariadb } else { ServerKind::Mysql };
    Some((kind, full_version.split('-').next()?.to_owned()))
}

fn not_installed(wanted: Option<ServerKind>) -> Error {
    let name = wanted.map_or("MariaDB or MySQL".to_owned(), |kind| kind.to_string());
    Error::failed(format!("no {name} server is installed. To install one, run: {}", install_command(wanted)))
}

fn install_command(wanted: Option<ServerKind>) -> String {
    let has = |program| which::which(program).is_ok();
    match wanted {
        Some(ServerKind::Mysql) if has("brew") => "brew install mysql".to_owned(),
        Some(ServerKind::Mysql) => format!(
            "micromamba create --yes --prefix '{}' --override-channels -c conda-forge mysql-server=8.4",
            cache_folder().unwrap_or_default().join("mysql").display()
        ),
        _ if has("brew") => "brew install mariadb".to_owned(),
        _ if has("dnf") => "sudo dnf install mariadb-server".to_owned(),
        _ if has("pacman") => "sudo pacman -S mariadb".to_owned(),
        _ => "sudo apt-get install mariadb-server-core mariadb-client-core".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_line_decides_the_kind_whatever_the_path() {
        assert_eq!(
            parse_version("/usr/sbin/mysqld  Ver 10.11.19-MariaDB-0+deb12u1 for debian-linux-gnu on x86_64"),
            Some((ServerKind::Mariadb, "10.11.19".to_owned()))
        );
        assert_eq!(
            parse_version("/opt/MariaDB/mysqld  Ver 8.4.2 for Linux on x86_64 (conda-forge)"),
            Some((ServerKind::Mysql, "8.4.2".to_owned()))
        );
        assert_eq!(parse_version("error while loading shared libraries"), None);
    }
}
