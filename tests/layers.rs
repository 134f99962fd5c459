//! Imports point one way: down the layers of docs/architecture.md, and never in a circle within the engine.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

/// A module may use those of the rows below its own.
const LAYERS: [&[&str]; 27] = [
    &["lib", "main", "properties"],
    &["cli"],
    &["tools::report"],
    &["tools::selftest", "tools::sandbox", "tools::bench", "tools::draft"],
    &["tools::doctor", "tools::import"],
    &["tools::scratch"],
    &["commands"],
    &["engine::exec"],
    &["engine::publish"],
    &["engine::stage"],
    &["engine::validate"],
    &["engine::inspect"],
    &["engine::partitions"],
    &["engine::runtime"],
    &["engine::plan"],
    &["journal"],
    &["source"],
    &["scd"],
    &["db"],
    &["spill"],
    &["model"],
    &["step"],
    &["naming", "peak_memory"],
    &["interrupt", "spreadsheet"],
    &["error"],
    &["secret"],
    // These only list their modules.
    &["engine", "tools"],
];

/// The layers whose files must not import each other in circles.
const ENGINE: [&str; 3] = ["commands", "engine", "scd"];

fn is_within(path: &str, module: &str) -> bool {
    path.strip_prefix(module).is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
}

/// The row of the layer that a module belongs to, and that layer's name.
fn layer_of(module: &str) -> (usize, &'static str) {
    let mut layers =
        LAYERS.iter().enumerate().flat_map(|(depth, row)| row.iter().map(move |layer| (depth, *layer)));
    let is_its = |layer: &str| {
        if ["engine", "tools"].contains(&layer) { module == layer } else { is_within(module, layer) }
    };
    layers
        .find(|(_, layer)| is_its(layer))
        .unwrap_or_else(|| panic!("give `{module}` a layer, here and in docs/architecture.md"))
}

/// Spells out a tree of imports, such as `a::{self, b::{C, D}}`.
fn flatten(tree: &str) -> Vec<String> {
    let Some((prefix, rest)) = tree.split_once('{') else {
        return tree.split_whitespace().next().map(str::to_owned).into_iter().collect();
    };
    let mut depth = 0;
    let branches = rest.trim_end().strip_suffix('}').expect("the braces match").split(|letter| {
        depth += i32::from(letter == '{') - i32::from(letter == '}');
        letter == ',' && depth == 0
    });
    let paths = branches.flat_map(flatten).map(|path| format!("{}{path}", prefix.trim()));
    paths.map(|path| path.trim_end_matches("::self").to_owned()).collect()
}

/// The code of each module, by its path from the crate's root. Comments and unit tests are left out.
struct Modules(BTreeMap<String, String>);

impl Modules {
    fn of_the_crate() -> Self {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
        let pattern = glob::Pattern::escape(root.to_str().unwrap()) + "/**/*.rs";
        let not_code = Regex::new(r"(?m)^\s*//.*$|(?s)#\[cfg\(test\)\]\nmod tests \{.*").unwrap();
        let mut modules = BTreeMap::new();
        for file in glob::glob(&pattern).unwrap().map(Result::unwrap) {
            let path = file.strip_prefix(&root).unwrap().with_extension("");
            let module = path.to_str().unwrap().trim_end_matches("/mod").replace('/', "::");
            if module.split("::").any(|part| part == "tests") {
                continue;
            }
            modules.insert(module, not_code.replace_all(&fs::read_to_string(file).unwrap(), "").into_owned());
        }
        assert!(modules.len() > 100, "only {} files", modules.len());
        Self(modules)
    }

    /// None for a path into another crate.
    fn absolute(&self, module: &str, path: &str) -> Option<String> {
        let (first, rest) = path.split_once("::")?;
        match first {
            "crate" => Some(rest.to_owned()),
            "self" => Some(format!("{module}::{rest}")),
            "super" => {
                let parent = module.rsplit_once("::")?.0;
                if rest.starts_with("super::") {
                    self.absolute(parent, rest)
                } else {
                    Some(format!("{parent}::{rest}"))
                }
            }
            _ => self.0.contains_key(&format!("{module}::{first}")).then(|| format!("{module}::{path}")),
        }
    }

    /// The paths of a module's `use` declarations, each with whether it is exported again.
    fn declarations(&self, module: &str) -> Vec<(String, bool)> {
        static DECLARATION: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?m)^\s*(pub(?:\(\w+\))? )?use ([^;]*);").unwrap());
        let mut paths = Vec::new();
        for found in DECLARATION.captures_iter(&self.0[module]) {
            let absolute = flatten(&found[2]).into_iter().filter_map(|path| self.absolute(module, &path));
            paths.extend(absolute.map(|path| (path, found.get(1).is_some())));
        }
        paths
    }

    /// The module that defines what a path names, wherever that is exported again.
    fn home_of(&self, path: &str) -> Option<String> {
        let module =
            self.0.keys().filter(|module| is_within(path, module)).max_by_key(|module| module.len())?;
        let Some(item) = path[module.len()..].split("::").nth(1) else { return Some(module.clone()) };
        let mut declarations = self.declarations(module).into_iter();
        match declarations
            .find(|(declared, is_exported)| *is_exported && declared.ends_with(&format!("::{item}")))
        {
            Some((declared, _)) if declared != path => self.home_of(&declared),
            _ => Some(module.clone()),
        }
    }

    /// The other modules whose items a module uses.
    fn used_by(&self, module: &str) -> BTreeSet<String> {
        static IN_CODE: LazyLock<[Regex; 2]> = LazyLock::new(|| {
            [r"(?m)^\s*(pub(\(\w+\))? )?use [^;]*;", r"[^:\w](\w+(?:::\w+)+)"]
                .map(|pattern| Regex::new(pattern).unwrap())
        });
        let [declaration, path] = &*IN_CODE;
        let imported = self
            .declarations(module)
            .into_iter()
            .filter(|(_, is_exported)| !is_exported)
            .map(|(path, _)| path);
        let code = declaration.replace_all(&self.0[module], "");
        let in_code = path.captures_iter(&code).filter_map(|found| self.absolute(module, &found[1]));
        imported.chain(in_code).filter_map(|path| self.home_of(&path)).filter(|used| used != module).collect()
    }

    /// The modules that are in a circle of imports, or between two circles.
    fn in_circles(&self, layers: &[&str]) -> Vec<String> {
        let modules = self.0.keys().filter(|module| layers.iter().any(|layer| is_within(module, layer)));
        let mut left: BTreeMap<_, _> = modules.map(|module| (module.clone(), self.used_by(module))).collect();
        loop {
            let uses_none = |used: &BTreeSet<String>| used.iter().all(|used| !left.contains_key(used));
            let is_unused = |module: &String| left.values().all(|used| !used.contains(module));
            let outside = left.iter().find(|(module, used)| uses_none(used) || is_unused(module));
            match outside.map(|(module, _)| module.clone()) {
                Some(module) => left.remove(&module),
                None => return left.into_keys().collect(),
            };
        }
    }
}

fn made_up(modules: &[(&str, &str)]) -> Modules {
    Modules(modules.iter().map(|(module, code)| (module.to_string(), code.to_string())).collect())
}

#[test]
fn each_form_of_import_is_seen() {
    let modules = made_up(&[
        ("a", "pub use self::b::B;\nfn f() { c::g() }"),
        ("a::b", ""),
        (
            "a::c",
            "use super::B;\nuse crate::{d::{self, D}, e::E as F};\nuse std::fs;\nfn g(_: crate::h::H) {}",
        ),
        ("d", ""),
        ("e", ""),
        ("h", ""),
    ]);
    assert_eq!(Vec::from_iter(modules.used_by("a")), ["a::c"]);
    assert_eq!(Vec::from_iter(modules.used_by("a::c")), ["a::b", "d", "e", "h"]);
}

#[test]
fn a_circle_is_found_even_through_an_export() {
    let modules = made_up(&[
        ("a", "pub use self::b::B;"),
        ("a::b", "use super::c::C;"),
        ("a::c", "use crate::a::B;"),
        ("a::d", "use super::B;"),
    ]);
    assert_eq!(modules.in_circles(&["a"]), ["a::b", "a::c"]);
}

#[test]
fn a_module_uses_only_those_below_it() {
    let modules = Modules::of_the_crate();
    let mut upward = Vec::new();
    for module in modules.0.keys() {
        let (depth, layer) = layer_of(module);
        for used in modules.used_by(module) {
            let (used_depth, used_layer) = layer_of(&used);
            if used_layer != layer && used_depth <= depth {
                upward.push(format!("{module} uses {used}"));
            }
        }
    }
    assert_eq!(upward, [""; 0]);
}

#[test]
fn the_engine_has_no_circle_of_imports() {
    assert_eq!(Modules::of_the_crate().in_circles(&ENGINE), [""; 0]);
}

#[test]
fn the_planner_and_scd_do_no_io() {
    let io =
        Regex::new(r"\b(Session|Database|Executor|Spool|Sorter)\b|\bfs::|\.(exists|has_come|files|today)\(")
            .unwrap();
    let Modules(mut modules) = Modules::of_the_crate();
    modules.retain(|module, code| {
        (is_within(module, "engine::plan") || is_within(module, "scd")) && io.is_match(code)
    });
    assert_eq!(Vec::from_iter(modules.into_keys()), [""; 0]);
}

#[test]
fn only_the_dialects_know_the_servers() {
    let server = Regex::new(r"\b(mysql_async|mysql|oracle)::").unwrap();
    let Modules(mut modules) = Modules::of_the_crate();
    modules
        .retain(|module, code| !is_within(module, "db") && layer_of(module).0 > 0 && server.is_match(code));
    assert_eq!(Vec::from_iter(modules.into_keys()), [""; 0]);
}
