//! What the page's script reads. `web/src/model.d.ts` has the same types, with their meanings.
//!
//! It is no format that users rely on: a page carries the script that reads it.

use std::collections::BTreeMap;

use serde::Serialize;
use wire::Language;

use crate::analyse::Extent;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// As it stands in a `script` element, which any `<` might end.
pub(super) fn encode(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("its keys are texts or numbers").replace('<', "\\u003c")
}

/// Bytes, and then blocks.
#[derive(Clone, Copy, Default, PartialEq, Serialize)]
pub(super) struct Amount(u64, u64);

impl From<Extent> for Amount {
    fn from(Extent { blocks, bytes }: Extent) -> Self {
        Self(bytes.0, blocks)
    }
}

impl std::ops::AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        *self = Self(self.0.saturating_add(other.0), self.1.saturating_add(other.1));
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Page {
    pub(super) version: &'static str,
    pub(super) by_count: bool,
    pub(super) verdict: Verdict,
    pub(super) steps: Vec<Step>,
    pub(super) notes: Vec<Note>,
    pub(super) ages: Vec<String>,
    pub(super) processes: Vec<Process>,
    #[serde(flatten)]
    pub(super) code: Code,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Tone {
    Bad,
    Unsure,
    Good,
    #[default]
    Plain,
}

#[derive(Serialize)]
pub(super) struct Verdict {
    pub(super) tone: Tone,
    pub(super) title: String,
    pub(super) reason: String,
}

#[derive(Serialize)]
pub(super) struct Step {
    pub(super) tone: Tone,
    pub(super) title: String,
    pub(super) origin: String,
    pub(super) remedy: String,
    pub(super) process: usize,
    pub(super) site: Option<String>,
    pub(super) finding: Option<usize>,
}

#[derive(Serialize)]
pub(super) struct Note {
    pub(super) heading: &'static str,
    pub(super) lines: Vec<String>,
}

#[derive(Serialize)]
pub(super) struct Process {
    pub(super) pid: u32,
    pub(super) program: String,
    pub(super) command: String,
    pub(super) ending: String,
    pub(super) resident: Vec<(f64, u64)>,
    pub(super) remarks: Vec<String>,
    pub(super) snapshots: Vec<(f64, String)>,
    pub(super) findings: Vec<Finding>,
    pub(super) resources: Vec<Resource>,
}

#[derive(Serialize)]
pub(super) struct Finding {
    pub(super) kind: &'static str,
    pub(super) message: String,
    pub(super) origin: String,
    pub(super) count: u64,
    pub(super) seconds: f64,
    pub(super) suppressed: Option<String>,
    pub(super) passages: Vec<(String, Option<u32>)>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Resource {
    pub(super) name: String,
    pub(super) noun: String,
    pub(super) sizeless: bool,
    pub(super) unknown: [Option<String>; 6],
    pub(super) edges: Vec<f64>,
    pub(super) history: Vec<(usize, i64, i64)>,
    pub(super) peak_seconds: Option<f64>,
    pub(super) ops: Vec<Op>,
    pub(super) shapes: Vec<Shape>,
    pub(super) sites: Vec<Site>,
}

#[derive(Default, Serialize)]
pub(super) struct Op {
    pub(super) name: String,
    pub(super) alive: Amount,
    pub(super) made: Amount,
    pub(super) freed: Amount,
    pub(super) peak: Option<u64>,
    pub(super) site: Option<String>,
}

#[derive(Default, Serialize)]
pub(super) struct Shape {
    pub(super) shape: String,
    pub(super) dtype: String,
    pub(super) device: String,
    pub(super) alive: Amount,
    pub(super) site: Option<String>,
}

#[derive(Default, Serialize)]
pub(super) struct Site {
    #[serde(skip_serializing_if = "is_default")]
    pub(super) id: String,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) others: u64,
    pub(super) stack: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) lead: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) op: Option<u32>,
    pub(super) state: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) tone: Tone,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) suppressed: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) shared: bool,
    pub(super) amounts: [Amount; 6],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) ages: Vec<Amount>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) history: Vec<(usize, i64, i64)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) facts: Vec<(String, Option<String>)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) freers: Vec<(Amount, u32)>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) rule: Option<u32>,
}

#[derive(Default, Serialize)]
pub(super) struct Code {
    pub(super) texts: Vec<String>,
    pub(super) frames: Vec<Frame>,
    pub(super) nodes: Vec<(u32, u32)>,
    pub(super) sources: Vec<Source>,
}

#[derive(Serialize)]
pub(super) struct Frame {
    pub(super) name: u32,
    pub(super) full: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) file: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) line: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) module: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) language: Language,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) own: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) inlined: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) source: Option<u32>,
}

#[derive(Default, Serialize)]
pub(super) struct Source {
    pub(super) stale: bool,
    pub(super) lines: BTreeMap<u32, String>,
}
