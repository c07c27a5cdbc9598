//! The live resources of one kind by whose code made them, and by the library that asked for them.

use std::borrow::Cow;
use std::cmp::Reverse;

use indexmap::{IndexMap, IndexSet};
use wire::Language;

use super::{Extent, ProcessReport, Report, Site, View, whose};
use crate::capture::{Resource, Runtime, Stack};
use crate::suppress::Source;

/// In both, the one with the most of the application's comes first.
pub(crate) struct Owners<'r, 'a> {
    pub(crate) owners: Vec<Part<'r, 'a>>,
    pub(crate) libraries: Vec<Part<'r, 'a>>,
}

/// What one owner or one library has.
#[derive(Default)]
pub(crate) struct Part<'r, 'a> {
    pub(crate) name: Cow<'a, str>,
    /// What is alive is one of these three: under no rule, under a built-in one, or under another.
    pub(crate) application: Extent,
    pub(crate) runtime: Extent,
    pub(crate) suppressed: Extent,
    /// Of the application's.
    pub(crate) lost: Extent,
    /// In the whole run. Only the view knows it, and not of an older capture.
    pub(crate) allocated: Option<Extent>,
    /// The application's, largest first.
    pub(crate) sites: Vec<&'r Site<'a>>,
}

impl Part<'_, '_> {
    pub(crate) fn alive(&self) -> Extent {
        [self.application, self.runtime, self.suppressed].into_iter().sum()
    }
}

impl<'a> Report<'a> {
    pub(crate) fn owners<'r>(
        &self,
        process: &'r ProcessReport<'a>,
        resource: &'a Resource,
    ) -> Owners<'r, 'a> {
        let past = self.query.shows(View::Owners).then(|| process.past(resource)).flatten();
        let allocated = past.as_ref().map(|_| Extent::default());
        let by = |name: &dyn Fn(Stack) -> Cow<'a, str>| {
            let mut parts = IndexMap::<_, Part>::new();
            let new =
                |name: &Cow<'a, str>| Part { name: name.clone(), allocated, ..Part::default() };
            for site in process.sites.iter().filter(|site| site.resource == resource.name) {
                self.count_in(parts.entry(name(site.stack)).or_insert_with_key(new), site);
            }
            for site in past.iter().flat_map(|past| &past.sites) {
                let made = site.made();
                if made.blocks > 0 {
                    let part = parts.entry(name(site.stack)).or_insert_with_key(new);
                    part.allocated.get_or_insert_default().add(made.blocks, made.bytes);
                }
            }
            let mut parts = Vec::from_iter(parts.into_values());
            parts.sort_by_cached_key(|part| {
                let allocated = part.allocated.unwrap_or_default().bytes;
                (
                    Reverse((part.application.bytes, part.alive().bytes, allocated)),
                    part.name.clone(),
                )
            });
            parts
        };
        Owners {
            owners: by(&|stack| process.owner(stack).name().into()),
            libraries: by(&|stack| whose::library(stack, &process.capture.stacks)),
        }
    }

    fn count_in<'r>(&self, part: &mut Part<'r, 'a>, site: &'r Site<'a>) {
        match site.suppressed_by.map(|rule| &self.rules[rule].source) {
            Some(Source::BuiltIn) => part.runtime.add(site.blocks, site.bytes),
            Some(_) => part.suppressed.add(site.blocks, site.bytes),
            None => {
                part.application.add(site.blocks, site.bytes);
                part.sites.push(site);
            }
        }
        if site.is_leak() {
            part.lost.add(site.blocks, site.bytes);
        }
    }

    /// A line for each runtime whose frames the stacks lack.
    pub(crate) fn unwalked_runtimes(&self) -> Vec<String> {
        let all = self.processes.iter().flat_map(|each| &each.process.runtimes);
        IndexSet::<_>::from_iter(all.filter_map(Runtime::shortfall)).into_iter().collect()
    }
}

impl Runtime {
    /// What to tell a user if its frames are missing.
    pub(crate) fn shortfall(&self) -> Option<String> {
        let known = match self.language {
            Language::Python => "CPython 3.9 to 3.14",
            _ => "HotSpot 8, 11, 17, 21 and 25",
        };
        let name = &self.name;
        (!self.is_walked).then(|| match self.is_left_out {
            true => format!("{name}, whose frames --no-managed-frames has left out"),
            false => {
                format!("{name}, whose frames dripline cannot read; it reads those of {known}")
            }
        })
    }
}

impl<'a> ProcessReport<'a> {
    /// The language of its innermost frame that is not native.
    pub(crate) fn owner(&self, stack: Stack) -> Language {
        self.keys.owner(stack)
    }

    pub(crate) fn library(&self, site: &Site) -> Cow<'a, str> {
        whose::library(site.stack, &self.capture.stacks)
    }

    /// Whether it has a managed runtime, or resources that one owns.
    pub(crate) fn is_managed(&self) -> bool {
        !self.process.runtimes.is_empty()
            || self.sites.iter().any(|site| site.owner != Language::Native)
    }
}
