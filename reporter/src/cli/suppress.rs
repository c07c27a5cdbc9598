//! `dripline suppress`.

use std::io::Write;

use anyhow::anyhow;
use hashbrown::HashSet;
use indexmap::IndexMap;

use super::args::{self, Syntax};
use super::{Failure, captures, keep_apart, note, to_stdout};
use crate::analyse::{Custody, Frame, ProcessReport, Site, telling};
use crate::capture::{Kind, Scan};
use crate::output::Output;
use crate::suppress::{Suppressions, breadth, ready_entry, ready_line};
use crate::{Report, input, progress};

type Found<'r, 'a> = (&'r ProcessReport<'a>, &'r Site<'a>);

pub(super) fn suppress(args: &args::Suppress) -> Result<(), Failure> {
    let output = args.output.as_deref().map(Output::check).transpose()?;
    let kept = [args.captures.clone(), args.suppressing.files()].concat();
    output.iter().try_for_each(|output| keep_apart(output, kept.iter()))?;
    let suppressions = args.suppressing.load().map_err(Failure::bad_input)?;

    let captures = captures::read(&args.captures, &args.symbols)?;
    let captures = Vec::from_iter(captures.into_iter().map(|(_, capture)| capture));
    let report =
        progress::with_bar("grouping blocks", |_| Report::with(&captures, 0, &suppressions));
    let sites = report.processes.iter().flat_map(|it| it.judged().map(move |site| (it, site)));
    let sites = Vec::from_iter(sites);
    let ids = known_ids(&args.site, &sites)?;
    let (chosen, mut others): (Vec<_>, Vec<_>) = sites.into_iter().partition(|(_, site)| {
        if ids.is_empty() { is_open(site) } else { ids.contains(&site.id.to_string()) }
    });

    let text = rules(&chosen, args.syntax);
    let write = |out: &mut dyn Write| out.write_all(text.as_bytes());
    match output {
        Some(output) => output.write(write)?,
        None => to_stdout(write)?,
    }
    if chosen.is_empty() {
        let is_scanned = report.processes.iter().all(|it| it.process.scan == Scan::Done);
        note(match is_scanned {
            true => "nothing to suppress: no site is lost that no rule covers",
            false => "nothing to suppress, but not every process was scanned; see `dripline check`",
        });
    }
    others.retain(|(_, site)| is_open(site));
    if !others.is_empty() {
        note_others(&text, &others);
    }
    Ok(())
}

/// Whether it is lost or may be, and no rule covers it.
fn is_open(site: &Site) -> bool {
    site.suppressed_by.is_none()
        && site.kind <= Kind::Possible
        && site.custody != Some(Custody::Cleaner)
}

fn known_ids(named: &[String], sites: &[Found]) -> Result<HashSet<String>, Failure> {
    let known = Vec::from_iter(sites.iter().map(|(_, site)| site.id.to_string()));
    let check = |id: &String| match id.trim().to_lowercase() {
        id if known.contains(&id) => Ok(id),
        _ => {
            let nearest = input::nearest(id, known.iter().map(String::as_str));
            let hint =
                nearest.map(|nearest| format!("; the nearest is {nearest}")).unwrap_or_default();
            Err(Failure::bad_input(anyhow!("no site has the id `{id}`{hint}")))
        }
    };
    named.iter().map(check).collect()
}

/// A rule for each site, without repeats.
fn rules(sites: &[Found], syntax: Syntax) -> String {
    let mut rules = IndexMap::new();
    for (process, site) in sites {
        let (frames, id) = (Vec::from_iter(process.frames(site)), site.id);
        if site.kind == Kind::Unscanned {
            note(&format!("site {id} was not scanned, so no rule applies to it here"));
        }
        match syntax {
            Syntax::Valgrind => {
                let named = || ready_entry(&name(site, &frames), &frames, site.kind);
                rules.entry(ready_entry("", &frames, site.kind)).or_insert_with(named);
            }
            Syntax::Lsan => match ready_line(&frames) {
                Some(line) => {
                    let place = breadth(&line, &frames).filter(|_| !rules.contains_key(&line));
                    if let Some(place) = place {
                        note(&format!(
                            "`{line}` hides every leak below {place}; --syntax valgrind is narrower"
                        ));
                    }
                    rules.insert(line.clone(), line + "\n");
                }
                None => note(&format!("site {id} has no name to go by; use --syntax valgrind")),
            },
        }
    }
    rules.into_values().collect()
}

fn name(site: &Site, frames: &[Frame]) -> String {
    let own = telling(frames);
    let place = own.map(|frame| format!(" in {:.200}", frame.label.to_string()));
    format!("site {}{}", site.id, place.unwrap_or_default())
}

/// Tells of the leaks that the rules hide though nobody named them.
fn note_others(text: &str, others: &[Found]) {
    let Ok(rules) = Suppressions::of_text("".as_ref(), text) else { return };
    let hidden = others.iter().filter(|(process, site)| {
        !rules
            .matching(&Vec::from_iter(process.frames(site)), site.reach.min(Kind::Reachable))
            .is_empty()
    });
    let ids = indexmap::IndexSet::<_>::from_iter(hidden.map(|(_, site)| site.id.to_string()));
    let first = Vec::from_iter(ids.iter().take(5).map(String::as_str)).join(", ");
    match ids.len() {
        0 => {}
        1 => note(&format!("this also hides site {first}")),
        count @ ..=5 => note(&format!("this also hides {count} other sites: {first}")),
        count => note(&format!("this also hides {count} other sites, such as {first}")),
    }
}
