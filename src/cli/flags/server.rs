//! Connects to the server that the flags or the warehouse file name.

use std::path::Path;
use std::time::Duration;

use clap::Args;

use super::{Globals, Project, password};
use crate::cli::progress::Progress;
use crate::db::{self, Database, Dialect, DialectName, Settings};
use crate::engine::runtime::Target;
use crate::error::{Error, Result};
use crate::model::Strategy;
use crate::secret;

pub const DEFAULT_LOCK_WAIT: u32 = 60;

#[derive(Args)]
pub struct LockWait {
    /// The total wait for any one lock
    #[arg(long = "lock-wait", value_name = "SECONDS", default_value_t = DEFAULT_LOCK_WAIT)]
    pub seconds: u32,
}

impl Globals {
    /// The URL of the flag or the environment, with its password.
    pub fn given_url(&self) -> Option<Result<String>> {
        self.url_without_project().transpose().map(|url| self.with_password(url?))
    }

    pub fn connect(&self, project: &Project, lock_wait: u32) -> Result<Database> {
        let missing = || {
            Error::invalid("no server is named")
                .with_remedy("pass --url, set FLATLOAD_URL, or set `url` under [warehouse]")
        };
        self.connect_to(&self.with_password(self.url(project)?.ok_or_else(missing)?)?, project, lock_wait)
    }

    /// Returns `None` where no server is named.
    pub fn connect_if_named(&self, project: &Project, lock_wait: u32) -> Option<Result<Database>> {
        self.url(project).transpose().map(|_| self.connect(project, lock_wait))
    }

    fn with_password(&self, url: String) -> Result<String> {
        let file = self.password_file.as_ref().filter(|file| !file.is_empty());
        secret::remember_password(secret::password_in(&url).unwrap_or_default());
        let Some(password) = password::find(file.map(Path::new))? else { return Ok(url) };
        secret::remember_password(&password);
        Ok(password::put_into(&url, &password).unwrap_or_else(|| {
            let unused = if file.is_some() { "the password file" } else { "FLATLOAD_PASSWORD" };
            Progress::new(self.quiet)
                .note(&format!("{unused} is not used, since the URL has its own password or no user"));
            url
        }))
    }

    pub fn connect_to(&self, url: &str, project: &Project, lock_wait: u32) -> Result<Database> {
        db::connect(url, self.settings(project, lock_wait))
    }

    pub fn settings(&self, project: &Project, lock_wait: u32) -> Settings {
        Settings {
            lock_wait: Duration::from_secs(lock_wait.into()),
            interrupt: self.interrupt.clone(),
            schema: project.warehouse.schema.clone(),
            strategy: project.strategy.clone(),
            zone: project.warehouse.timezone,
            metered: false,
        }
    }

    /// Connects for a command that needs no warehouse file, and reads one only to find the server of a profile.
    pub fn connect_without_project(&self, schema: Option<String>) -> Result<Database> {
        if self.profile.is_some() {
            let mut project = self.project()?;
            project.warehouse.schema = schema.or(project.warehouse.schema);
            return self.connect(&project, DEFAULT_LOCK_WAIT);
        }
        let url = self.given_url().ok_or_else(|| {
            Error::invalid("no server is named").with_remedy("pass --url, or set FLATLOAD_URL")
        })?;
        let settings = Settings {
            lock_wait: Duration::from_secs(DEFAULT_LOCK_WAIT.into()),
            interrupt: self.interrupt.clone(),
            schema,
            strategy: Strategy::find(Strategy::DEFAULT, Path::new(""))?,
            ..Settings::default()
        };
        db::connect(&url?, settings)
    }

    /// Calls `render` with the named dialect and no server, or else with the server at the URL.
    pub fn with_dialect<T>(
        &self,
        project: &Project,
        name: Option<DialectName>,
        render: impl FnOnce(&dyn Dialect, Option<Target>) -> Result<T>,
    ) -> Result<T> {
        match name {
            Some(name) => {
                render(db::offline(name, &self.settings(project, DEFAULT_LOCK_WAIT)).as_ref(), None)
            }
            None if self.url(project)?.is_none() => {
                Err(Error::invalid("name a server with --url, or pass --dialect"))
            }
            None => {
                let database = self.connect(project, DEFAULT_LOCK_WAIT)?;
                render(database.dialect(), Some(project.at(&database)))
            }
        }
    }
}

impl clap::ValueEnum for DialectName {
    fn value_variants<'a>() -> &'a [Self] {
        &[Self::Mysql, Self::Oracle]
    }

    fn to_possible_value(&self) -> Option<clap::builder::PossibleValue> {
        let name = match self {
            Self::Mysql => "mysql",
            Self::Oracle => "oracle",
        };
        Some(name.into())
    }
}
