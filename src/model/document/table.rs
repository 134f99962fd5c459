//! Declares a TOML table as a struct. Its reader, its check for unknown keys and its JSON Schema all follow from that.

use std::borrow::Cow;
use std::ops::Deref;

use schemars::{JsonSchema, Schema, SchemaGenerator};

use super::{FromToml, Lazy, Node, Spanned, Variables, advice};
use crate::error::Result;

/// Declares a struct with a field for each key of a table.
///
/// ```text
/// keys! {
///     pub struct RetentionKeys as "retention" {
///         include { shared: SharedKeys }
///         required {
///             /// An editor shows this comment.
///             keep: Age = "\"13 months\"",
///         }
///         optional {
///             /// An editor shows this comment too.
///             archive: bool,
///         }
///     }
/// }
/// ```
///
/// - The JSON Schema calls the table by the name after `as`.
/// - The keys of an included struct stand directly in this table, which is how tables share keys.
/// - A required key becomes a [`Spanned`] field. If it is missing, the error shows the example after the `=`.
/// - An optional key becomes a [`Key`] field.
///
/// Each of the three blocks may be left out.
macro_rules! keys {
    (
        $(#[$about:meta])*
        pub struct $name:ident as $title:tt {
            $(include { $($group:ident: $group_type:ty),* $(,)? })?
            $(required { $($(#[$required_about:meta])+ $required:ident: $required_type:ty = $example:literal,)* })?
            $(optional { $($(#[$optional_about:meta])+ $optional:ident: $optional_type:ty,)* })?
        }
    ) => {
        $(#[$about])*
        #[derive(Clone, schemars::JsonSchema)]
        #[schemars(rename = $title, deny_unknown_fields)]
        pub struct $name {
            #[schemars(skip)]
            node: $crate::model::document::Node,
            $($(
                #[schemars(flatten)]
                pub $group: $group_type,
            )*)?
            $($(
                $(#[$required_about])+
                pub $required: $crate::model::document::Spanned<$required_type>,
            )*)?
            $($(
                $(#[$optional_about])+
                #[schemars(default)]
                pub $optional: $crate::model::document::Key<$optional_type>,
            )*)?
        }

        const _: () = {
            use $crate::error::Result;
            use $crate::model::document::{FromToml, Key, Node, Table, Variables, key_name};

            impl Table for $name {
                fn names() -> Vec<&'static str> {
                    [
                        $($(<$group_type>::names(),)*)?
                        $($(vec![key_name(stringify!($required))],)*)?
                        $($(vec![key_name(stringify!($optional))],)*)?
                    ]
                    .concat()
                }

                fn read_known(node: &Node, variables: &Variables) -> Result<Self> {
                    Ok(Self {
                        node: node.clone(),
                        $($($group: Table::read_known(node, variables)?,)*)?
                        $($(
                            $required: Key::read(node, key_name(stringify!($required)), variables)?
                                .into_required(node, $example)?,
                        )*)?
                        $($($optional: Key::read(node, key_name(stringify!($optional)), variables)?,)*)?
                    })
                }

                fn node(&self) -> &Node {
                    &self.node
                }
            }

            impl FromToml for $name {
                fn from_toml(node: &Node, variables: &Variables) -> Result<Self> {
                    Self::refuse_unknown_keys(node)?;
                    Self::read_known(node, variables)
                }

                fn schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                    generator.subschema_for::<Self>()
                }
            }
        };
    };
}
pub(in crate::model) use keys;

/// Gives the key for a field's name, which is `r#type` where the key is one of Rust's keywords.
pub fn key_name(field: &'static str) -> &'static str {
    field.trim_start_matches("r#")
}

/// A struct that [`keys!`] has declared.
pub trait Table: Sized {
    /// Lists its keys, with those of the structs that it includes.
    fn names() -> Vec<&'static str>;

    /// Reads its keys from the table, and ignores any others.
    fn read_known(node: &Node, variables: &Variables) -> Result<Self>;

    /// Returns the table that it was read from.
    fn node(&self) -> &Node;

    fn refuse_unknown_keys(node: &Node) -> Result<()> {
        let names = Self::names();
        let Some(unknown) = node.entries()?.iter().find(|entry| !names.contains(&entry.key())) else {
            return Ok(());
        };
        let key = unknown.key();
        Err(unknown.key_error(format!("unknown key `{key}`"), advice(key, names.iter().copied())))
    }

    /// Fails if the table has any of this struct's keys. `why` reads on from the key's name.
    fn forbid_all(&self, why: &str, help: &str) -> Result<()> {
        let names = Self::names();
        match self.node().find_entry(|key| names.contains(&key)) {
            Some(entry) => Err(entry.misplaced(why, help)),
            None => Ok(()),
        }
    }
}

/// A key that a table may leave out.
#[derive(Clone)]
pub struct Key<T> {
    name: &'static str,
    given: Option<Spanned<T>>,
}

impl<T: FromToml> Key<T> {
    pub fn read(table: &Node, name: &'static str, variables: &Variables) -> Result<Self> {
        let entry = table.find_entry(|key| key == name);
        Ok(Self { name, given: entry.map(|entry| Spanned::read(entry, variables)).transpose()? })
    }
}

impl<T> Key<T> {
    pub fn get(&self) -> Option<&Spanned<T>> {
        self.given.as_ref()
    }

    pub fn is_given(&self) -> bool {
        self.given.is_some()
    }

    pub fn node(&self) -> Option<&Node> {
        self.get().map(|given| &given.node)
    }

    /// Returns a copy of the value, without its place in the file.
    pub fn value(&self) -> Option<T>
    where
        T: Clone,
    {
        self.get().map(|given| given.value.clone())
    }

    /// Returns the items of a list or the entries of a table. A key that is left out has none.
    pub fn list<Item>(&self) -> &[Item]
    where
        T: Deref<Target = [Item]>,
    {
        self.get().map_or(&[], |given| &given.value)
    }

    /// Returns this key if it is given, and otherwise the fallback.
    pub fn or<'a>(&'a self, fallback: &'a Self) -> &'a Self {
        if self.is_given() { self } else { fallback }
    }

    /// Fails if the key is left out of `table`, for a key that only some other keys make necessary.
    pub fn need(&self, table: &Node, example: &str) -> Result<&Spanned<T>> {
        self.get().ok_or_else(|| table.lacks(self.name, example))
    }

    pub fn into_required(self, table: &Node, example: &str) -> Result<Spanned<T>> {
        self.given.ok_or_else(|| table.lacks(self.name, example))
    }

    /// Fails if the key is given. `why` reads on from the key's name.
    pub fn forbid(&self, why: &str, help: &str) -> Result<()> {
        match self.node() {
            Some(node) => Err(node.misplaced(why, help)),
            None => Ok(()),
        }
    }
}

impl Key<bool> {
    /// A flag that is left out counts as false.
    pub fn is_true(&self) -> bool {
        self.value() == Some(true)
    }
}

impl<T: FromToml> Key<Lazy<T>> {
    pub fn read_now(&self, variables: &Variables) -> Result<Option<T>> {
        self.get().map(|lazy| lazy.read(variables)).transpose()
    }
}

impl<T> Default for Key<T> {
    fn default() -> Self {
        Self { name: "", given: None }
    }
}

impl<T: FromToml> JsonSchema for Key<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        Spanned::<T>::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        T::schema(generator)
    }
}
