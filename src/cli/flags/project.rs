//! Reads the warehouse file and the strategy that the flags name.

use std::ffi::OsString;
use std::path::Path;

use super::{DEFAULT_CONFIG, Globals, variables};
use crate::cli::progress::Progress;
use crate::db::Database;
use crate::engine::runtime::Target;
use crate::error::{Error, Result};
use crate::journal::{Journal, Namespace};
use crate::model::{Overrides, Selection, Strategy, Variables, Warehouse, read_text};

/// flatload itself reads these, and only from the environment.
const OWN_VARIABLES: [&str; 2] = ["FLATLOAD_PASSWORD", "FLATLOAD_PASSWORD_FILE"];

/// A warehouse and how to load it, before any server is connected.
pub struct Project {
    pub warehouse: Warehouse,
    pub strategy: Strategy,
    pub journal: Journal,
    /// Whether the command line has a say in the file's `url`, by a profile or a variable.
    pub(super) is_url_selected: bool,
    /// Whether the profile has a `url`, and leaves the `schema` to `[warehouse]`.
    pub(super) is_schema_inherited: bool,
}

impl Project {
    pub fn at<'a>(&'a self, database: &'a Database) -> Target<'a> {
        Target { database, warehouse: &self.warehouse, strategy: &self.strategy, journal: &self.journal }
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
            return Err(Error::invalid(format!("there is no warehouse file {config}"))
                .with_remedy("name yours with --config, or draft one with `flatload init --from-file`"));
        }
        let selection = self.selection()?;
        let text = read_text(&self.config)?;
        let warehouse = Warehouse::parse(&self.config, &text, &selection)?;
        self.note_unheeded(&selection);
        let origins = selection.origins(&self.config, &text)?;
        Ok(Project {
            is_url_selected: origins.is_url_selected,
            is_schema_inherited: origins.is_schema_inherited,
            ..self.project_of(warehouse)?
        })
    }

    /// The variables of `--var` and `--var-file`. A file is read only once, since it may be a pipe.
    pub(super) fn given_variables(&self) -> Result<&Variables> {
        let read = || {
            let mut variables = Variables::new();
            for file in &self.var_files {
                variables.extend(variables::read_file(file)?);
            }
            variables.extend(self.variables.iter().cloned());
            Ok(variables)
        };
        self.given_variables.get_or_init(read).as_ref().map_err(Error::clone)
    }

    fn selection(&self) -> Result<Selection> {
        let readable =
            |(name, value): (OsString, OsString)| name.into_string().ok().zip(value.into_string().ok());
        let variables = self.given_variables()?.clone();
        let environment = std::env::vars_os().filter_map(readable).collect();
        Ok(Selection { profile: self.profile.clone(), variables, environment })
    }

    /// Notes the variables that flatload reads only from the environment, if they were given otherwise. That explains
    /// the failed login which is likely to follow.
    fn note_unheeded(&self, Selection { variables, environment, .. }: &Selection) {
        let progress = Progress::new(self.quiet);
        for name in OWN_VARIABLES {
            if variables.get(name).is_some_and(|value| environment.get(name) != Some(value)) {
                progress.note(&format!(
                    "--var and --var-file only fill in ${{{name}}} in the warehouse file; flatload itself reads \
                     {name} from the environment"
                ));
            }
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
        Ok(Project {
            warehouse,
            strategy,
            journal: Journal::new(Namespace::default()),
            is_url_selected: false,
            is_schema_inherited: false,
        })
    }
}
