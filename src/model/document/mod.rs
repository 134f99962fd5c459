//! Reads TOML into typed values that remember where they stand, so that every error can point at its line.
//!
//! [`Node::parse`] gives the untyped tree. A type that implements [`FromToml`] reads itself from a node, and also gives
//! the JSON Schema of what it accepts. The [`keys!`] macro implements that trait for a struct with a field for each
//! key.

mod containers;
mod files;
mod node;
mod scalars;
mod suggest;
mod syntax;
mod table;
mod variables;

use std::borrow::Cow;
use std::ops::Deref;

use schemars::{JsonSchema, Schema, SchemaGenerator};

pub use self::containers::{Items, Lazy, Named, OrTable};
pub use self::files::{read_bytes, read_text, read_text_up_to};
pub use self::node::Node;
pub(super) use self::scalars::choices;
pub use self::scalars::{Number, Scalar, any_case, choose, or_text, schema_of_words, text_matching};
pub use self::suggest::{advice, closest};
pub(super) use self::table::keys;
pub use self::table::{Key, Table, key_name};
pub use self::variables::{UNCHOSEN, Variables};
use crate::error::{Error, Result};

/// A type that the value of a key may have.
pub trait FromToml: Sized {
    fn from_toml(node: &Node, variables: &Variables) -> Result<Self>;

    /// Describes the values that `from_toml` accepts, for an editor.
    fn schema(generator: &mut SchemaGenerator) -> Schema;
}

/// A value with its place in the file, for the mistakes that only show once other values are known.
#[derive(Clone)]
pub struct Spanned<T> {
    pub node: Node,
    pub value: T,
}

impl<T: FromToml> Spanned<T> {
    pub fn read(node: &Node, variables: &Variables) -> Result<Self> {
        Ok(Self { node: node.clone(), value: T::from_toml(node, variables)? })
    }
}

impl<T> Spanned<T> {
    /// Returns the key that the value stands under.
    pub fn name(&self) -> &str {
        self.node.key()
    }

    /// Makes an error that points at the value.
    pub fn error(&self, problem: impl AsRef<str>, help: impl AsRef<str>) -> Error {
        self.node.error(problem, help)
    }

    /// Makes an error that points at the key.
    pub fn key_error(&self, problem: impl AsRef<str>, help: impl AsRef<str>) -> Error {
        self.node.key_error(problem, help)
    }
}

impl<T> Deref for Spanned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: FromToml> JsonSchema for Spanned<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        std::any::type_name::<T>().into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        T::schema(generator)
    }
}
