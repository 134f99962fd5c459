//! From the flags to a warehouse and a strategy.

use std::ffi::OsString;
use std::path::Path;

use super::{DEFAULT_CONFIG, Globals, variables};
use crate::cli::progress::Progress;
use crate::db::Database;
use crate::error::{Error, Result};
use crate::model::{Overrides, Selection, Strategy, Variables, Warehouse};
use crate::plan::Namespace;
use crate::run::{Journal, Site};

/// flatload itself reads these, and only from the environment.
const OWN_VARIABLES: [&str; 3] = ["FLATLOAD_URL", "FLATLOAD_PASSWORD", "FLATLOAD_PASSWORD_FILE"];

/// A warehouse and how to load it, not yet on a server.
pub struct Project {
    pub warehouse: Warehouse,
    pub strategy: Strategy,
    pub journal: Journal,
}

impl Project {
    pub fn at<'a>(&'a self, database: &'a Database) -> Site<'a> {
        Site { database, warehouse: &self.warehouse, strategy: &self.strategy, journal: &self.journal }
    }
}

impl Globals {
    pub fn overrides(&self) -> Overrides {
        Overrides { connections: self.jobs, memory: self.memory }
    }

    /// Whether there is a warehouse file, or a flag that needs one.
    pub fn names_a_project(&self) -> bool {
        self.config.exists() || self.config != Path::new(DEFAULT_CONFIG) || self.profile.is_some()
    }

    pub fn project(&self) -> Result<Project> {
        if !self.config.exists() {
            let config = self.config.display();
            return Err(Error::invalid(format!(
                "there is no warehouse file {config}; name yours with --config, or draft one with `flatload init --from-file`"
            )));
        }
        let selection = self.selection()?;
        let warehouse = Warehouse::read(&self.config, &selection)?;
        self.note_unheeded(&selection, &warehouse);
        self.project_of(warehouse)
    }

    fn selection(&self) -> Result<Selection> {
        let readable =
            |(name, value): (OsString, OsString)| name.into_string().ok().zip(value.into_string().ok());
        let mut variables = Variables::new();
        for file in &self.var_files {
            variables.extend(variables::read_file(file)?);
        }
        variables.extend(self.variables.iter().cloned());
        let environment = std::env::vars_os().filter_map(readable).collect();
        Ok(Selection { profile: self.profile.clone(), variables, environment })
    }

    /// Either slip would send a load to another server than the operator has in mind.
    fn note_unheeded(&self, Selection { variables, environment, .. }: &Selection, warehouse: &Warehouse) {
        let progress = Progress::new(self.quiet);
        for name in OWN_VARIABLES {
            if variables.get(name).is_some_and(|value| environment.get(name) != Some(value)) {
                progress.note(&format!(
                    "--var and --var-file only fill in ${{{name}}} in the warehouse file; flatload itself reads \
                     {name} from the environment"
                ));
            }
        }
        let exported = environment.get("FLATLOAD_URL").filter(|url| !url.is_empty());
        if let Some((profile, own)) = self.profile.as_ref().zip(warehouse.url.as_ref())
            && exported.is_some()
            && exported == self.url.as_ref()
            && exported != own.as_ref().ok()
        {
            progress.note(&format!("FLATLOAD_URL is set, and overrides the `url` of the profile {profile}"));
        }
    }

    pub fn project_of(&self, warehouse: Warehouse) -> Result<Project> {
        let strategy = match (self.strategies.as_slice(), &warehouse.strategy) {
            ([], Some(name)) => Strategy::find(name, self.config.parent().unwrap_or(Path::new("")))?,
            ([], None) => Strategy::find(Strategy::DEFAULT, Path::new(""))?,
            ([name], _) => Strategy::find(name, Path::new(""))?,
            _ => return Err(Error::invalid("only `bench` takes --strategy more than once")),
        };
        let strategy = strategy.with(self.overrides());
        Ok(Project { warehouse, strategy, journal: Journal::new(Namespace::default()) })
    }
}
