//! Checks `--limit` before the command starts.

use anyhow::{Result, anyhow, bail, ensure};
use wire::Bytes;
use wire::limits::{self, Counter, Limit, MOST, PREFIX};

use super::args::Tracking;
use super::hooks::HooksFile;
use crate::capture::{Capture, Process};
use crate::input;
use crate::ledger::{BUFFER, DEVICE, HEAP, MAPPING, TENSOR, WORKSPACE};

const EXAMPLE: &str = "host=4GiB,device0=20GiB";
/// The kinds whose calls can be made to fail.
const ENFORCEABLE: [&str; 5] = [HEAP, MAPPING, BUFFER, WORKSPACE, DEVICE];

/// The value of the variable, which is empty if there are none.
pub(super) fn checked(options: &Tracking, hooks: Option<&HooksFile>) -> Result<String> {
    let (text, mut seen) = (options.limit.join(","), Vec::new());
    for piece in text.split(',').map(str::trim) {
        let Some(limit) = limits::parse(piece).next() else { continue };
        let Limit { counter, .. } = limit.map_err(|_| malformed(piece))?;
        if let Counter::Kind(name) = counter {
            check_kind(name, piece.starts_with(PREFIX), options, hooks)?;
        }
        ensure!(!seen.contains(&counter), "--limit names {counter} twice; give it one size");
        ensure!(seen.len() < MOST, "--limit takes at most {MOST} limits");
        let is_device =
            matches!(counter, Counter::Device(_) | Counter::Devices | Counter::Kind(DEVICE));
        ensure!(
            !(is_device && options.no_devices),
            "--no-devices leaves out what the limit on {counter} counts"
        );
        seen.push(counter);
    }
    let has_none = seen.is_empty();
    ensure!(
        !(has_none && options.enforce_limits),
        "--enforce-limits needs a limit, such as --limit {EXAMPLE}"
    );
    // An empty variable sets none, but a comma alone is a mistake.
    ensure!(!has_none || text.trim().is_empty(), malformed(&text));
    Ok(if has_none { String::new() } else { text })
}

fn malformed(piece: &str) -> anyhow::Error {
    let (shown, size) = (input::quoted(piece), piece.rsplit_once('=').map(|(_, size)| size));
    match size.filter(|size| Bytes::parse(size).is_none()) {
        Some(_) => {
            anyhow!("--limit has {shown}, which ends in no size; expected one such as 512MiB or 2G")
        }
        None => anyhow!("--limit has {shown}; expected NAME=SIZE, as in {EXAMPLE}"),
    }
}

/// A kind that the program declares by a call cannot be known yet, and so needs the prefix.
fn check_kind(
    name: &str,
    has_prefix: bool,
    options: &Tracking,
    hooks: Option<&HooksFile>,
) -> Result<()> {
    let declared = hooks.iter().flat_map(|file| file.resources()).map(String::as_str);
    let known = Vec::from_iter(ENFORCEABLE.into_iter().chain([TENSOR]).chain(declared));
    if !(has_prefix || known.contains(&name)) {
        let all = Vec::from_iter(["host", "device0", "devices"].into_iter().chain(known));
        let nearest = input::nearest(&name.to_lowercase(), all.iter().copied());
        bail!(
            "--limit names {}, which is not known; {}expected one of {}, or {PREFIX}NAME for a kind that the program declares",
            input::quoted(name),
            nearest.map(|it| format!("did you mean `{it}`? ")).unwrap_or_default(),
            all.join(", ")
        );
    }
    ensure!(
        !(options.tensors_only && [HEAP, MAPPING].contains(&name)),
        "--tensors-only leaves out what the limit on {name} counts"
    );
    ensure!(
        !options.enforce_limits || ENFORCEABLE.contains(&name),
        "--enforce-limits cannot make a {name} fail; limit host, a device, or one of {}",
        ENFORCEABLE.join(", ")
    );
    Ok(())
}

/// A limit acts as its command runs. One that a capture was made without would pass unseen.
pub(super) fn were_in_force(options: &Tracking, captures: &[Capture]) -> Result<()> {
    let text = options.limit.join(",");
    for limit in limits::parse(&text) {
        let Limit { counter, bytes } = limit.map_err(malformed)?;
        let has_it = |process: &Process| {
            let name = counter.to_string();
            process.gauges.iter().any(|it| it.name == name && it.limit_bytes == Some(bytes))
        };
        ensure!(
            captures.iter().flat_map(|capture| &capture.processes).all(has_it),
            "a capture was made without this limit on {counter}; give --limit to the run that makes it"
        );
    }
    Ok(())
}
