//! Advice in words, for every format: a step to take, and the evidence for it.

use wire::Language;

use super::describe::amount;
use super::growth::{doubts, rate};
use super::names;
use super::units::{count, duration, number, percent, size};
use crate::analyse::{Advice, Evidence, ProcessReport, Subject};
use crate::ledger::{HEAP, TENSOR};

pub(super) struct Words {
    pub(super) step: String,
    pub(super) evidence: String,
}

pub(super) fn words(process: &ProcessReport, advice: &Advice) -> Words {
    let subject = advice.subject.as_ref();
    let (resource, owner) = subject.map_or((HEAP, Language::Native), |it| (it.resource, it.owner));
    let noun = if resource == TENSOR { "tensor" } else { "block" };
    let (step, evidence) = match advice.evidence {
        Evidence::Lost(site) => (
            "Free what this call allocates, on every path, before its last pointer goes.".into(),
            match site.indirect() {
                held if held.blocks == 0 => {
                    format!("no pointer leads to {}", amount(site.bytes, site.blocks))
                }
                held => format!(
                    "no pointer leads to {}, which hold {} more",
                    amount(site.bytes, site.blocks),
                    amount(held.bytes, held.blocks)
                ),
            },
        ),
        Evidence::Unreleased(site) => (
            match (owner, resource) {
                (Language::Java, _) => "Close what this call makes, or drop the reference that keeps it.".into(),
                (_, TENSOR) => "Drop the references to these tensors, or suppress the site if they are meant to stay.".into(),
                _ => format!("Pass each {resource} from this call to a function that destroys it."),
            },
            format!(
                "{} in {} outlived {}",
                size(site.bytes),
                count(site.blocks, noun),
                if owner == Language::Java { "a collection of garbage" } else { "the program" }
            ),
        ),
        Evidence::Graphs { kept, are_scalars, others } => {
            let (what, cure) = match are_scalars {
                true => ("losses or other scalars", "`.item()` or `.detach()` of each"),
                false => ("tensors", "`.detach()` of each, or compute them under `torch.no_grad()`"),
            };
            let more = match others.blocks {
                0 => String::new(),
                blocks => format!(", as are {} of {}", count(blocks, "more tensor"), size(others.bytes)),
            };
            (
                format!("Keep {cure}, so that its autograd graph can go."),
                format!("{} {what} are kept with their autograd graphs{more}", number(kept.blocks)),
            )
        }
        Evidence::SmallViews { views, used, kept } => (
            format!(
                "Keep a copy of each view (`{}`), so that its base can go.",
                if owner == Language::Java { ".dup()" } else { ".clone()" }
            ),
            format!("{} of {} in all keep {} alive", count(views, "view"), size(used), size(kept)),
        ),
        Evidence::Survivors { made, alive } => (
            match (owner, resource) {
                (Language::Java, _) => "Close these results when their step is over, or stop collecting them.",
                (Language::Native, TENSOR) => "Find what keeps these tensors after their step, or the context that is never freed.",
                _ => "Find the list, cache or closure that keeps these results, and bound it.",
            }
            .into(),
            format!(
                "{} survive in {} of the calls here: {} of {}, with {}",
                outputs(subject),
                percent(alive.blocks as f64 / made.max(1) as f64),
                number(alive.blocks),
                number(made),
                size(alive.bytes)
            ),
        ),
        Evidence::Growth(finding) => (
            "Bound what this site keeps, or release it when its work is done.".into(),
            format!(
                "it grows {}, and rose by {} in {}{}",
                rate(finding.bytes_per_second),
                size(finding.bytes),
                duration(finding.to - finding.from),
                doubts(finding).map(|doubts| format!("; {doubts}")).unwrap_or_default()
            ),
        ),
        Evidence::NeverClosed(site) => (
            match resource {
                TENSOR => "Close these arrays, or make them in a workspace, to lower the peak.",
                _ => "Close these objects with try-with-resources, to lower the peak.",
            }
            .into(),
            format!(
                "{} made for Java and never closed waited for the collector, up to {} at once",
                count(site.blocks, if resource == TENSOR { "array" } else { "block" }),
                size(site.peak.unwrap_or_default().bytes)
            ),
        ),
        Evidence::Resident(finding) => {
            let memory = process.process.memory.as_ref();
            let part = memory.map(|it| names::part(finding.part, it.allocator, it.has_unknown_blocks));
            (
                finding.advice.join(" "),
                format!("{} grows {}, and no site explains that", part.unwrap_or_default(), rate(finding.rate)),
            )
        }
    };
    Words { step, evidence }
}

fn outputs(subject: Option<&Subject>) -> String {
    let op = subject.and_then(|subject| subject.op);
    op.map_or("the tensors".into(), |op| format!("the outputs of {}", names::clip(op, 100)))
}
