//! Findings, and the resources that they are about, in words.

use wire::{Address, Bytes};

use super::tensors::attributes;
use super::text::signal_name;
use super::units::{duration, hex, number, size};
use crate::capture::{Incident, Life, Micros, Misuse, Process, Stack};
use crate::ledger::{BUFFER, DEVICE, HEAP, MAPPING, TENSOR, WORKSPACE};

/// A heading, and the stack under it if that was recorded.
pub(super) type Passage = (String, Option<Stack>);

const HINT: &str = "--free-stacks records it";

/// "a 4 MiB buffer (float32 [1024, 1024])"
pub(super) fn noun(life: &Life) -> String {
    let kind = match life.resource.as_str() {
        HEAP => "heap block".into(),
        DEVICE => "device allocation".into(),
        name @ (MAPPING | TENSOR | BUFFER | WORKSPACE) => name.into(),
        declared => format!("resource of {declared}"),
    };
    let length = size(life.length())
        .replace(".0 ", " ")
        .replace(" bytes", " byte")
        .replace(" byte", "-byte");
    let is_vowel = length.starts_with('8') || {
        let first = length.split([',', '.', ' ', '-']).next();
        matches!(first, Some("11" | "18"))
    };
    let words = life.detail.as_deref().map(attributes).filter(|words| !words.is_empty());
    let words = words.map(|words| format!(" ({words})")).unwrap_or_default();
    match life.length() {
        Bytes(0) => format!("a {kind}{words}"),
        _ => format!("{} {length} {kind}{words}", if is_vowel { "an" } else { "a" }),
    }
}

/// "17 bytes into a 4 MiB buffer"
pub(super) fn position(address: Address, life: &Life) -> String {
    match address.0.saturating_sub(life.address.0) {
        0 => format!("the start of {}", noun(life)),
        1 => format!("1 byte into {}", noun(life)),
        offset => format!("{} bytes into {}", number(offset), noun(life)),
    }
}

fn end_word(life: &Life) -> &'static str {
    let holding = life.detail.as_ref().and_then(|detail| detail.buffer);
    if holding.is_some_and(|it| it.is_closed) { "closed" } else { "freed" }
}

/// ", freed 3.0 s ago", if it has ended by `now`.
pub(super) fn fate(life: &Life, now: Micros, ago: &str) -> String {
    let said = |died| format!(", {} {} {ago}", end_word(life), duration(now.seconds_since(died)));
    life.died.map(said).unwrap_or_default()
}

pub(super) fn headline(incident: &Incident) -> String {
    let Incident { what, address, subject, at, count, .. } = incident;
    let (address, subject) = (address.unwrap_or_default(), subject.as_ref());
    let kind = incident.resource.as_deref().filter(|&name| name != HEAP);
    let place = hex(address) + &kind.map(|name| format!(" ({name})")).unwrap_or_default();
    let it =
        subject.map_or(place.clone(), |life| format!("{} at {}", noun(life), hex(life.address)));
    let inside =
        subject.map(|life| format!(", {}{}", position(address, life), fate(life, *at, "ago")));
    let said = match what {
        Misuse::DoubleFree => format!("double free of {it}"),
        Misuse::DoubleClose => format!("double close of {it}"),
        Misuse::InvalidFree => {
            format!("free of {place}, which was never handed out, or was freed long before")
        }
        Misuse::InteriorFree => format!("free of {}{}", hex(address), inside.unwrap_or_default()),
        Misuse::MismatchedFree { made_by, freed_by } => {
            format!("{freed_by} of {it}, which {made_by} has made")
        }
        Misuse::UseAfterClose => format!("use of {it} after its close"),
        Misuse::UseAfterDestroy => format!("use of {it} after its handle was destroyed"),
        Misuse::UnknownDtype { dtype } => {
            format!("request for a buffer with the unknown dtype {}", *dtype as i32)
        }
        Misuse::AbsurdSize { bytes } => {
            let memory = if kind == Some(DEVICE) { "a device's memory" } else { "a buffer" };
            format!("request for {memory} with the absurd size of {}", size(*bytes))
        }
        Misuse::Limit { counter, limit, level, refused: true, .. } => {
            format!(
                "a call was made to fail: {counter} would have had {}, over its limit of {}",
                size(*level),
                size(*limit)
            )
        }
        Misuse::Limit { counter, limit, level, .. } => {
            let cause = subject.map(|life| format!(", with {}", noun(life))).unwrap_or_default();
            format!(
                "{counter} crossed its limit of {}: it came to {}{cause}",
                size(*limit),
                size(*level)
            )
        }
        Misuse::Crash { signal } => {
            let cause = match (incident.address, inside) {
                (None, _) => "at an address that cannot be one, or by a misaligned access".into(),
                (_, Some(inside)) => format!("at {}{inside}", hex(address)),
                (Some(Address(..4096)), None) => {
                    format!("at {}, through a null pointer", hex(address))
                }
                (_, None) => format!(
                    "at {}, which no tracked resource holds or has held lately",
                    hex(address)
                ),
            };
            format!("{} {cause}", signal_name((*signal).into()))
        }
    };
    if *count > 1 { format!("{said} ({} times)", number(*count)) } else { said }
}

/// Where it was made, and where it has ended if it has.
pub(super) fn history(life: &Life, process: &Process, now: Micros, ago: &str) -> Vec<Passage> {
    let op = process.op(life.op).map(|op| format!(" in op {op}")).unwrap_or_default();
    let age = duration(now.seconds_since(life.born));
    let made = match life.stack {
        Stack::EMPTY => (format!("made {age} {ago}, by a stack that was not recorded"), None),
        stack => (format!("made here{op}, {age} {ago}, by thread {}:", life.thread), Some(stack)),
    };
    let ended = life.died.map(|died| {
        let (word, age) = (end_word(life), duration(now.seconds_since(died)));
        match life.freer {
            Some(stack) => (format!("{word} here, {age} {ago}:"), Some(stack)),
            None => (format!("{word} {age} {ago}, by a stack that was not recorded; {HINT}"), None),
        }
    });
    [made].into_iter().chain(ended).collect()
}

/// Its own stack first.
pub(super) fn passages(incident: &Incident, process: &Process) -> Vec<Passage> {
    let deed = match incident.what {
        Misuse::DoubleFree => "freed again",
        Misuse::DoubleClose => "closed again",
        Misuse::InvalidFree | Misuse::InteriorFree | Misuse::MismatchedFree { .. } => {
            "wrongly freed"
        }
        Misuse::UseAfterClose | Misuse::UseAfterDestroy => "used",
        Misuse::UnknownDtype { .. } | Misuse::AbsurdSize { .. } => "asked for",
        Misuse::Limit { refused: true, .. } => "refused",
        Misuse::Limit { .. } => "crossed",
        Misuse::Crash { .. } => "faulted",
    };
    let when = format!("{} after the start", duration(incident.at.seconds_since(process.started)));
    let mut all = vec![match incident.stack {
        Some(stack) => {
            (format!("{deed} here, {when}, by thread {}:", incident.thread), Some(stack))
        }
        None => (format!("{deed} {when}, by a stack that was not recorded; {HINT}"), None),
    }];
    match (&incident.what, &incident.subject) {
        (Misuse::Limit { snapshot, .. }, _) => all.push((
            format!("`dripline diff CAPTURE start {snapshot}` shows what was alive then"),
            None,
        )),
        (_, Some(life)) => all.extend(history(life, process, incident.at, "before")),
        (_, None) => {}
    }
    all
}
