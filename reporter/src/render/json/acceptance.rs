//! Whether a site or a finding is accepted, and how it could be.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Rule, rule};
use crate::analyse::{Listed, Standing};

#[derive(Serialize, JsonSchema)]
pub(super) struct Acceptance<'a> {
    suppressed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    suppressed_by: Option<Rule<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    suppression: Option<String>,
    /// If it counts in `check`: `new`, `grown`, `known` or `tolerated`.
    #[serde(skip_serializing_if = "Option::is_none")]
    standing: Option<&'static str>,
}

impl<'a> Acceptance<'a> {
    /// `ready` writes a suppression, and is asked only if no rule has matched.
    pub(super) fn new(
        suppressed_by: Option<usize>,
        standing: Standing,
        rules: &'a [Listed],
        ready: impl FnOnce() -> Option<String>,
    ) -> Self {
        Self {
            suppressed: suppressed_by.is_some(),
            suppressed_by: suppressed_by.map(|index| rule(&rules[index])),
            suppression: suppressed_by.is_none().then(ready).flatten(),
            standing: standing.name(),
        }
    }
}
