//! The types of values that hold other values.

use std::marker::PhantomData;
use std::ops::Deref;

use schemars::{Schema, SchemaGenerator, json_schema};

use super::{FromToml, Node, Spanned, Variables};
use crate::error::Result;

/// A list, or a single item in its place.
#[derive(Clone)]
pub struct Items<T>(pub Vec<Spanned<T>>);

impl<T: FromToml> FromToml for Items<T> {
    fn from_toml(node: &Node, variables: &Variables) -> Result<Self> {
        node.items().iter().map(|item| Spanned::read(item, variables)).collect::<Result<_>>().map(Self)
    }

    fn schema(generator: &mut SchemaGenerator) -> Schema {
        let item = T::schema(generator);
        json_schema!({ "anyOf": [item, { "type": "array", "items": item }] })
    }
}

impl<T> Deref for Items<T> {
    type Target = [Spanned<T>];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// A table whose keys are names that the user chooses. The entries keep the file's order.
#[derive(Clone)]
pub struct Named<T>(pub Vec<Spanned<T>>);

impl<T: FromToml> FromToml for Named<T> {
    fn from_toml(node: &Node, variables: &Variables) -> Result<Self> {
        node.entries()?.iter().map(|entry| Spanned::read(entry, variables)).collect::<Result<_>>().map(Self)
    }

    fn schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "object", "additionalProperties": T::schema(generator) })
    }
}

impl<T> Deref for Named<T> {
    type Target = [Spanned<T>];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// A value that has a short form, such as `"int"`, and a table that says more, such as `{ type = "int", trim = true }`.
#[derive(Clone)]
pub enum OrTable<S, T> {
    Short(Spanned<S>),
    Table(Box<T>),
}

impl<S, T> OrTable<S, T> {
    pub fn table(&self) -> Option<&T> {
        match self {
            Self::Short(_) => None,
            Self::Table(table) => Some(table),
        }
    }
}

impl<S: FromToml, T: FromToml> FromToml for OrTable<S, T> {
    fn from_toml(node: &Node, variables: &Variables) -> Result<Self> {
        if node.is_table() {
            Ok(Self::Table(Box::new(T::from_toml(node, variables)?)))
        } else {
            Ok(Self::Short(Spanned::read(node, variables)?))
        }
    }

    fn schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [S::schema(generator), T::schema(generator)] })
    }
}

/// A value that is only read when it is asked for. Until then its variables need not be known or set.
#[derive(Clone)]
pub struct Lazy<T>(Node, PhantomData<T>);

impl<T: FromToml> Lazy<T> {
    pub fn read(&self, variables: &Variables) -> Result<T> {
        T::from_toml(&self.0, variables)
    }
}

impl<T: FromToml> FromToml for Lazy<T> {
    fn from_toml(node: &Node, _: &Variables) -> Result<Self> {
        Ok(Self(node.clone(), PhantomData))
    }

    fn schema(generator: &mut SchemaGenerator) -> Schema {
        T::schema(generator)
    }
}
