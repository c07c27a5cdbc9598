//! Lists and objects that are made as they are written: all frames of all sites may not fit in memory.

use std::borrow::Cow;
use std::cell::Cell;

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Serialize, Serializer};

use crate::analyse::ProcessReport;
use crate::capture::Resource;

/// A list that can be written once.
pub(super) struct Lazy<'a, T>(Cell<Option<Box<dyn Iterator<Item = T> + 'a>>>);

impl<'a, T> Lazy<'a, T> {
    pub(super) fn of(items: impl Iterator<Item = T> + 'a) -> Self {
        Self(Cell::new(Some(Box::new(items))))
    }

    fn items(&self) -> impl Iterator<Item = T> {
        self.0.take().expect("a document is written once")
    }
}

impl<T: Serialize> Serialize for Lazy<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.items())
    }
}

/// An object with a key for each kind of resource.
pub(super) struct ByResource<'a, T>(Lazy<'a, (&'a str, T)>);

impl<'a, T> ByResource<'a, T> {
    pub(super) fn of(process: &'a ProcessReport, value: impl Fn(&'a Resource) -> T + 'a) -> Self {
        Self(Lazy::of(process.resources().map(move |it| (&*it.name, value(it)))))
    }
}

impl<T: Serialize> Serialize for ByResource<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.items())
    }
}

macro_rules! described_as {
    ($lazy:ident, $eager:ty) => {
        impl<T: JsonSchema> JsonSchema for $lazy<'_, T> {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                <$eager>::schema_name()
            }

            fn schema_id() -> Cow<'static, str> {
                <$eager>::schema_id()
            }

            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                <$eager>::json_schema(generator)
            }
        }
    };
}

described_as!(Lazy, Vec<T>);
described_as!(ByResource, IndexMap<String, T>);
