//! A result for each finding, however many tests reach it.

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::{Log, fingerprints, message, seen_in};
use crate::render::incidents::passages;
use crate::render::suite::{Misused, Suite};

const RULE: &str = "finding";

pub(super) fn rule() -> Value {
    json!({
        "id": RULE,
        "name": "MemoryMisused",
        "shortDescription": {"text": "Memory misused"},
        "fullDescription": {
            "text": "A wrong release, a use of what was closed, a crossed limit, or a crash.",
        },
        "help": {"text": "The location is the call or the access. Its stacks show where the \
            resource was made and freed."},
        "defaultConfiguration": {"level": "error"},
        "properties": {"tags": ["reliability", "memory"], "precision": "very-high"},
    })
}

impl<'r, 'a> Log<'r, 'a> {
    /// Each with whether it fails.
    pub(super) fn findings(&self, suite: &Suite<'r, 'a>) -> Vec<(bool, Value)> {
        let mut all = IndexMap::new();
        for test in &suite.tests {
            for misused in &test.findings {
                let frames = self.describer.finding_frames(misused);
                let names = frames.iter().map(|frame| frame.steady_label() + " ");
                let name = format!("{} {}", misused.incident.what.name(), String::from_iter(names));
                let first = (misused, test.fails_on_findings, IndexSet::new(), 0u64);
                let (.., tests, count) =
                    all.entry(self.fingerprint(&frames, name)).or_insert(first);
                tests.insert(test.name.as_str());
                *count = count.saturating_add(misused.incident.count);
            }
        }
        let results = all.into_iter().map(|(print, (misused, fails, tests, count))| {
            let mut result = self.finding(misused, &tests);
            result["level"] = if fails { "error" } else { "warning" }.into();
            (result["partialFingerprints"], result["occurrenceCount"]) =
                (fingerprints(print), count.into());
            (fails, result)
        });
        results.collect()
    }

    fn finding(&self, misused: &Misused<'r, 'a>, tests: &IndexSet<&str>) -> Value {
        let (Misused { process, incident }, frames) =
            (*misused, self.describer.finding_frames(misused));
        let stacks =
            passages(incident, process.process).into_iter().filter_map(|(heading, stack)| {
                Some(self.stack(
                    &Vec::from_iter(process.frames_of(stack?)),
                    heading.trim_end_matches(':'),
                ))
            });
        let mut result = json!({
            "ruleId": RULE,
            "message": message(&format!("{}. {}", self.describer.finding(misused), seen_in(tests))),
            "locations": [self.primary_location(process, &frames)],
            "stacks": Vec::from_iter(stacks),
            "codeFlows": Vec::from_iter(self.flow(&frames)),
            "properties": {"kind": incident.what.name(), "resource": incident.resource, "tests": tests},
        });
        if self.report.verdict.is_some() {
            result["baselineState"] = "new".into();
        }
        result
    }
}
