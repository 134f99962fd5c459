//! Turns the warehouse file into a checked `Warehouse`.

mod aggregate;
mod calendar;
mod control;
mod dates;
mod dimension;
mod fact;
mod fields;
mod files;
mod maps;
mod marking;
mod names;
mod retention;
mod rolling;
mod source;
mod staging;
#[cfg(test)]
mod tests;
mod versions;

use std::path::Path;
use std::sync::Arc;

use self::names::Names;
use super::document::{Document, Node, Section, advice, closest};
use super::keys::FILE;
use super::keys::settings::{DAY_COUNT, KEPT_REJECTS, PROFILE, ROLLBACK_DEPTH, WAREHOUSE};
use super::{StagingInput, Variables, Warehouse, Zone};
use crate::error::{Error, Result};

/// What the command adds to the file. Variables come from flags and their files, then the profile, then the environment.
#[derive(Default)]
pub struct Selection {
    pub profile: Option<String>,
    pub variables: Variables,
    pub environment: Variables,
}

/// Where the file's `url` and `schema` come from.
#[derive(Default)]
pub struct Origins {
    /// Whether the command line has a say in the `url`, by a profile or a variable.
    pub is_url_selected: bool,
    /// Whether the profile has a `url`, and leaves the `schema` to `[warehouse]`.
    pub is_schema_inherited: bool,
}

impl Selection {
    pub fn origins(&self, path: &Path, text: &str) -> Result<Origins> {
        let document = Document { name: &path.display().to_string(), text, variables: &self.variables };
        let value = document.parse()?;
        let root = document.root(&value).table(&FILE)?;
        let mut selected: Vec<_> = self.variables.keys().map(String::as_str).collect();
        if let Some(profile) = profile(&root, self)? {
            if profile.get("url").is_some() {
                return Ok(Origins {
                    is_url_selected: true,
                    is_schema_inherited: profile.get("schema").is_none(),
                });
            }
            selected.extend(profile.entries("vars")?.iter().map(|variable| variable.key));
        }
        let settings = root.read("warehouse", |node| node.table(&WAREHOUSE))?;
        let url = settings.as_ref().and_then(|settings| settings.get("url"));
        let is_url_selected = url.is_some_and(|url| selected.iter().any(|name| url.uses(name)));
        Ok(Origins { is_url_selected, is_schema_inherited: false })
    }
}

/// What any table may refer to.
struct Shared<'a> {
    folder: &'a Path,
    maps: maps::Maps,
    staging: Vec<Arc<StagingInput>>,
    /// Also of those that have not been read yet.
    staging_names: Vec<String>,
}

impl Warehouse {
    pub fn parse(path: &Path, text: &str, selection: &Selection) -> Result<Self> {
        let name = &path.display().to_string();
        let mut variables = selection.environment.clone();
        variables.extend(selection.variables.clone());
        let outer = variables.clone();
        let document = Document { name, text, variables: &outer };
        let value = document.parse()?;
        if let Some(profile) = profile(&document.root(&value).table(&FILE)?, selection)? {
            for variable in profile.entries("vars")? {
                if !selection.variables.contains_key(variable.key) {
                    variables.insert(variable.key.to_owned(), variable.scalar()?);
                }
            }
        }
        let root = Document { variables: &variables, ..document }.root(&value).table(&FILE)?;
        let mut warehouse = settings(&root, selection)?;

        let folder = path.parent().unwrap_or(Path::new(""));
        let staging_names = root.entries("staging")?.iter().map(|node| node.key.to_owned()).collect();
        let (mut tables, mut shared) = (
            Names::new("table"),
            Shared { folder, maps: Default::default(), staging: Vec::new(), staging_names },
        );
        for node in root.entries("map")? {
            shared.maps.insert(node.key.to_owned(), maps::read(&node, &shared)?.into());
        }
        for node in root.entries("staging")? {
            tables.add_key(&node)?;
            shared.staging.push(staging::read(&node, &shared)?.into());
        }
        for node in root.entries("dimension")? {
            tables.add_key(&node)?;
            warehouse.dimensions.push(dimension::read(&node, &shared, &mut tables)?);
        }
        for node in root.entries("fact")? {
            tables.add_key(&node)?;
            warehouse.facts.push(fact::read(&node, &shared, &mut warehouse.dimensions)?);
        }
        let aggregates = root.entries("aggregate")?;
        aggregates.iter().try_for_each(|node| tables.add_key(node))?;
        aggregate::read_all(&aggregates, &warehouse.dimensions, &mut warehouse.facts)?;
        if warehouse.table_names().next().is_none() {
            return Err(Error::invalid(format!(
                "{name} has no tables; add a [dimension.NAME] or a [fact.NAME]"
            )));
        }
        Ok(Self { staging: shared.staging, ..warehouse })
    }
}

/// The chosen profile. The others are checked for unknown keys.
fn profile<'a>(root: &Section<'a>, selection: &Selection) -> Result<Option<Section<'a>>> {
    let profiles = root.entries("profile")?;
    let mut sections = profiles.iter().map(|node| node.table(&PROFILE)).collect::<Result<Vec<_>>>()?;
    let Some(name) = &selection.profile else { return Ok(None) };
    match profiles.iter().position(|node| node.key == name) {
        Some(position) => Ok(Some(sections.swap_remove(position))),
        None => {
            let advice = advice(name, profiles.iter().map(|node| node.key));
            Err(Error::invalid(format!("the warehouse file has no [profile.{name}]; {advice}")))
        }
    }
}

fn settings(root: &Section, selection: &Selection) -> Result<Warehouse> {
    let layers = [profile(root, selection)?, root.read("warehouse", |node| node.table(&WAREHOUSE))?];
    let setting = |key| layers.iter().flatten().find_map(|section| section.get(key));
    Ok(Warehouse {
        url: setting("url").map(Node::text),
        schema: setting("schema").map(Node::text).transpose()?.filter(|name| !name.is_empty()),
        timezone: setting("timezone").map(timezone).transpose()?.unwrap_or_default(),
        strategy: setting("strategy").map(Node::text).transpose()?,
        rollback_depth: setting("rollback_depth").map_or(Ok(3), |node| node.number(ROLLBACK_DEPTH))?,
        keep_rejects: setting("keep_rejects").map_or(Ok(100_000), |node| node.number(KEPT_REJECTS))?,
        merge_after_days: setting("merge_after_days").map_or(Ok(31), |node| node.number(DAY_COUNT))?,
        retain_rejects: setting("retain_rejects").map(retention::age).transpose()?,
        retain_undo: setting("retain_undo").map(retention::age).transpose()?,
        staging: Vec::new(),
        dimensions: Vec::new(),
        facts: Vec::new(),
    })
}

fn timezone(node: &Node) -> Result<Zone> {
    let name = node.text()?;
    name.parse().map_err(|_| {
        let help = match closest(&name, chrono_tz::TZ_VARIANTS.iter().map(|zone| zone.name())) {
            Some(zone) => format!("did you mean `{zone}`?"),
            None => "use a name such as `Europe/Berlin`, or an offset such as `+02:00`".into(),
        };
        node.error(format!("unknown time zone `{name}`"), help)
    })
}
