//! The flags that commands share.

mod days;
mod password;
mod project;
mod server;
mod target;
mod variables;
mod words;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

use clap::{Args, value_parser};

pub use self::days::{DayFlags, Tolerance, span_between};
pub use self::project::Project;
pub use self::server::{DEFAULT_LOCK_WAIT, LockWait};
pub use self::words::Words;
use crate::error::Result;
use crate::interrupt::Interrupt;
use crate::model::{Strategy, Variables, parse_memory};

const DEFAULT_CONFIG: &str = "flatload.toml";

/// Reads a length of time in lower case, since `90M` would otherwise be months and not minutes.
pub fn duration(text: &str) -> Result<Duration, humantime::DurationError> {
    humantime::parse_duration(&text.to_lowercase())
}

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub struct Globals {
    /// The warehouse file
    #[arg(long, global = true, value_name = "FILE", default_value = DEFAULT_CONFIG)]
    config: PathBuf,
    /// The server: mysql://user:password@host:port/database or oracle://user:password@host:port/service
    #[arg(long, global = true, env = "FLATLOAD_URL", hide_env_values = true)]
    url: Option<String>,
    /// A file that holds the password, for a URL without one; or set FLATLOAD_PASSWORD
    #[arg(long, global = true, value_name = "FILE", env = "FLATLOAD_PASSWORD_FILE", hide_env_values = true)]
    password_file: Option<OsString>,
    /// Sets ${NAME} in the warehouse file; may be repeated
    #[arg(long = "var", global = true, value_name = "NAME=VALUE", value_parser = variables::of_flag)]
    variables: Vec<(String, String)>,
    /// Sets the variables of a file of NAME=value lines; may be repeated. Later files win, and --var wins over all
    #[arg(long = "var-file", global = true, value_name = "FILE")]
    var_files: Vec<PathBuf>,
    /// Uses the settings of [profile.NAME]
    #[arg(long, global = true, value_name = "NAME")]
    profile: Option<String>,
    /// exchange (the default), textbook, in-place, naive, or the path of a strategy file
    #[arg(long = "strategy", global = true, value_name = "NAME")]
    strategies: Vec<String>,
    /// Connections that load a table at the same time [default: the strategy's choice]
    #[arg(long, global = true, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(Strategy::MAX_CONNECTIONS)))]
    jobs: Option<u32>,
    /// The loader's memory budget, such as 512MiB; larger dimensions are joined in the server [default: 1GiB]
    #[arg(long, global = true, value_name = "SIZE", value_parser = parse_memory)]
    memory: Option<u64>,
    /// Prints the result as one line of JSON, failures included
    #[arg(long, global = true)]
    pub json: bool,
    /// Prints no progress and no notes, only warnings and errors
    #[arg(long, short, global = true)]
    pub quiet: bool,
    /// Every `--strategy` that was given, whether before or after the command's name.
    #[arg(skip)]
    pub all_strategies: Vec<String>,
    #[arg(skip)]
    given_variables: OnceLock<Result<Variables>>,
    /// Whether `url` was typed, and is not the environment's.
    #[arg(skip)]
    has_url_flag: bool,
    #[arg(skip)]
    pub interrupt: Interrupt,
}

impl Globals {
    /// Collects the flags that may be repeated. When such a flag stands on both sides of the command's name, clap keeps
    /// only the values after it.
    pub fn gather_repeated(&mut self, words: Words) {
        let texts = |flag| words.values(flag).map(|value| value.to_string_lossy());
        self.variables = texts("--var").filter_map(|text| variables::of_flag(&text).ok()).collect();
        self.var_files = words.values("--var-file").map(PathBuf::from).collect();
        self.has_url_flag = words.values("--url").next().is_some();
        self.all_strategies = texts("--strategy").map(Into::into).collect();
    }
}
