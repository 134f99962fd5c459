//! Which database a command goes to. Where the operator has named two, it goes to neither.
//!
//! No message quotes a URL, since it may hold a password.

use super::{Globals, Project};
use crate::error::{Error, Result};

const VARIABLE: &str = "FLATLOAD_URL";

impl Globals {
    /// The URL of the project's server, or `None` where no server is named.
    pub(super) fn url(&self, project: &Project) -> Result<Option<String>> {
        let in_file = &project.warehouse.url;
        let url = match self.outer_url()? {
            Some(url) => Some(url),
            None => in_file.clone().transpose()?,
        };
        self.refuse_unheeded_variable(url.as_deref())?;
        let Some(url) = url else { return Ok(None) };
        let in_file = in_file.as_ref().and_then(|url| url.as_deref().ok());
        let overrides_file = in_file != Some(&url);
        if overrides_file && project.is_url_selected && !self.has_url_flag {
            let chosen = match &self.profile {
                Some(profile) => format!("the profile {profile}"),
                None => "the warehouse file, as --var or --var-file fills it in".into(),
            };
            return Err(Error::invalid(format!("{VARIABLE} is set, and differs from the `url` of {chosen}"))
                .with_remedy(format!("unset {VARIABLE}, or choose with --url")));
        }
        // A `schema` replaces the database of the URL that it was written for, and not that of another.
        let is_new_to_schema = if overrides_file {
            in_file.is_some_and(|in_file| database_of(in_file) != database_of(&url))
        } else {
            project.is_schema_inherited
        };
        if let Some((schema, database)) = project.warehouse.schema.as_deref().zip(database_of(&url))
            && is_new_to_schema
            && database != schema
        {
            return Err(Error::invalid(format!(
                "the URL names another database than the warehouse file's `schema`, which is {schema}"
            ))
            .with_remedy("name the same one in both, or give a profile its own `schema`"));
        }
        Ok(Some(url))
    }

    /// The URL for a command that reads no warehouse file.
    pub(super) fn url_without_project(&self) -> Result<Option<String>> {
        let url = self.outer_url()?;
        self.refuse_unheeded_variable(url.as_deref())?;
        if url.is_some() && !self.has_url_flag && self.profile.is_some() {
            return Err(Error::invalid(format!(
                "this command reads no profile, and would go to the server of {VARIABLE}"
            ))
            .with_remedy("name the server with --url"));
        }
        Ok(url)
    }

    /// The URL of the flag or the environment.
    fn outer_url(&self) -> Result<Option<String>> {
        let url = self.url.clone().filter(|url| !url.is_empty());
        // An empty flag usually means that a script's variable was not set. The command must not go to the usual server
        // instead.
        if url.is_none() && self.has_url_flag {
            return Err(Error::invalid("--url is empty").with_remedy("name a server, or leave the flag out"));
        }
        Ok(url)
    }

    fn refuse_unheeded_variable(&self, url: Option<&str>) -> Result<()> {
        let Some(given) = self.given_variables()?.get(VARIABLE) else { return Ok(()) };
        if self.has_url_flag || url.unwrap_or_default().contains(given) {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "--var and --var-file only fill in the warehouse file, so their {VARIABLE} is not the \
             server that this command would go to"
        ))
        .with_remedy(format!("pass --url, or write url = \"${{{VARIABLE}}}\" under [warehouse]")))
    }
}

/// The database that a URL names. There is none on Oracle, where a URL names a service and no schema.
fn database_of(url: &str) -> Option<String> {
    let url = url::Url::parse(url).ok().filter(|url| url.scheme() != "oracle")?;
    Some(
        percent_encoding::percent_decode_str(url.path().trim_start_matches('/'))
            .decode_utf8_lossy()
            .into_owned(),
    )
}
