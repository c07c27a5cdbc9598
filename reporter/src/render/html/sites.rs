//! A page's sites: as many as there is room for, the weightiest first, and the rest as "other".

use indexmap::IndexMap;

use super::code::Code;
use super::model::{Amount, Page, Site, Tone, encode};
use super::processes::Part;
use super::shown;
use crate::analyse::{self, Entry, Extent, Frame, Link, Standing, callers, trunks};
use crate::capture::{Account, Kind, Stack};
use crate::render::describe::{amount, peak};
use crate::render::tensors::attributes;
use crate::render::units::{count, duration, hex, number, percent, size};
use crate::render::{chain, growth};
use crate::suppress::ready_rule;
use crate::text::printable;

/// The part of the room that is left for the sums of what is pruned.
const FOR_OTHERS: f64 = 0.15;
/// Into how many sums that is divided, at most, beside one for each kind of site.
const MOST_TRUNKS: f64 = 2000.0;
/// About the most that one of them takes.
const SUM_BYTES: usize = 300;
/// So many sites have all their facts. The others leave their room to more sites.
const DETAILED: usize = 2000;
/// The most of a site's links, shapes and freeing stacks.
const LISTED: usize = 5;

/// Gives each resource of `page` its sites. With `code`, they take no more than about `room` bytes.
pub(super) fn fill<'a>(
    page: &mut Page,
    parts: &[Part<'_, 'a>],
    code: &mut Code<'_, '_, 'a>,
    room: usize,
) {
    let mut ranking = Vec::new();
    for (index, part) in parts.iter().enumerate() {
        ranking.extend(
            part.census
                .scores()
                .into_iter()
                .zip(&part.census.entries)
                .map(|(score, entry)| (score, index, entry)),
        );
    }
    // A link from the top of the page must lead somewhere.
    let is_linked = |entry: &Entry| {
        let is_suspect = entry.growth.is_some() || entry.judged().next().is_some();
        let id = is_suspect.then(|| entry.id.to_string());
        id.is_some() && page.steps.iter().any(|step| step.site == id)
    };
    ranking
        .iter_mut()
        .filter(|(.., entry)| is_linked(entry))
        .for_each(|(score, ..)| *score += 100.0);
    ranking.sort_by(|one, other| other.0.total_cmp(&one.0).then(one.2.id.cmp(&other.2.id)));

    let (mut bytes, mut kept) = (0, 0);
    let mut put = |part: &Part, site: Site| {
        let length = encode(&site).len() + 1;
        page.processes[part.at.0].resources[part.at.1].sites.push(site);
        length
    };
    for &(_, part, entry) in &ranking {
        if (bytes + code.bytes()) as f64 > room as f64 * (1.0 - FOR_OTHERS) {
            break;
        }
        bytes += put(&parts[part], site(&parts[part], entry, kept < DETAILED, code));
        kept += 1;
    }

    let mut classes = IndexMap::<_, Vec<_>>::new();
    for &(score, part, entry) in &ranking[kept..] {
        classes.entry((part, state(entry))).or_default().push((score, entry));
    }
    let least = ranking[kept..].iter().map(|(score, ..)| score).sum::<f64>() / MOST_TRUNKS;
    for ((part, _), class) in classes {
        let part = &parts[part];
        let scores = Vec::from_iter(class.iter().map(|&(score, entry)| (entry.stack, score)));
        let (mut sums, mut stacks) = (IndexMap::new(), IndexMap::new());
        for (trunk, (_, entry)) in
            trunks(&scores, least, &part.process.capture.stacks).into_iter().zip(class)
        {
            // Without room for its frames, it counts at the root.
            let has_room = bytes + code.bytes() + sums.len() * SUM_BYTES < room;
            let stack = *stacks.entry(trunk).or_insert_with(|| {
                code.stack(&Vec::from_iter(part.process.frames_of(if has_room {
                    trunk
                } else {
                    Stack::EMPTY
                })))
            });
            add(
                sums.entry(stack).or_insert_with(|| Site { stack, ..blank(entry, code) }),
                part,
                entry,
            );
        }
        bytes += sums.into_values().map(|sum| put(part, sum)).sum::<usize>();
    }
}

/// What a table says of it, how that is marked, and whether a rule accepts it.
fn state(entry: &Entry) -> (&'static str, Tone, bool) {
    let is_growing = entry.grown() != Extent::default();
    let cleaned = entry.cleaned.filter(|site| site.suppressed_by.is_none());
    let worst = entry.alive.filter(|site| site.is_leak()).or(cleaned).or(entry.alive);
    match worst {
        Some(site) if site.standing.fails() => (site.kind.phrase(), Tone::Bad, false),
        Some(site) if site.standing == Standing::Known => ("in the baseline", Tone::Unsure, false),
        Some(site) if site.standing == Standing::Tolerated => {
            ("within the thresholds", Tone::Unsure, false)
        }
        Some(site) if site.is_leak() => (site.kind.phrase(), Tone::Bad, false),
        _ if is_growing => ("keeps growing", Tone::Bad, false),
        Some(site) if site.suppressed_by.is_some() => ("suppressed", Tone::Plain, true),
        Some(site) if site.kind < Kind::Reachable => (site.kind.phrase(), Tone::Unsure, false),
        Some(site) => (site.kind.phrase(), Tone::Plain, false),
        None => ("all freed", Tone::Plain, false),
    }
}

fn blank(entry: &Entry, code: &mut Code) -> Site {
    let (state, tone, suppressed) = state(entry);
    Site { state: code.text(state.into()), tone, suppressed, ..Site::default() }
}

fn add(sum: &mut Site, part: &Part, entry: &Entry) {
    // Without a past, what is alive is all that is known.
    let known = entry.measures().into_iter().take(if part.census.past.is_some() { 6 } else { 3 });
    sum.amounts.iter_mut().zip(known).for_each(|(sum, more)| *sum += more.into());
    if let Some(spread) = entry.alive.and_then(|site| part.ages.get(&site.id)) {
        sum.ages.resize(spread.0.len(), Amount::default());
        sum.ages.iter_mut().zip(&spread.0).for_each(|(sum, &more)| *sum += more.into());
        while sum.ages.pop_if(|last| *last == Amount::default()).is_some() {}
    }
    sum.others += 1;
}

fn site<'a>(
    part: &Part<'_, 'a>,
    entry: &Entry<'_, 'a>,
    is_detailed: bool,
    code: &mut Code<'_, '_, 'a>,
) -> Site {
    let (process, mut site) = (part.process, blank(entry, code));
    add(&mut site, part, entry);
    let frames = Vec::from_iter(process.frames_of(entry.stack));
    let open = entry.judged().find(|site| site.suppressed_by.is_none());
    let rule = match (open.filter(|site| site.kind < Kind::Reachable), entry.growth) {
        (None, Some((finding, _))) if finding.suppressed_by.is_none() => {
            Some(growth::suppression(finding))
        }
        (suspect, _) => {
            suspect.or(open).map(|it| ready_rule(&format!("site {}", it.id), &frames, it.kind))
        }
    };
    let rule = rule.map(|rule| Vec::from_iter(rule.lines().map(printable)).join("\n"));
    let history = entry.history.iter().flat_map(|&index| &part.histories[index]);
    let freers = part.freers.get(&entry.id).into_iter().flatten().take(LISTED);
    let telling = if frames.iter().any(Frame::is_own) { &frames } else { callers(&frames) };
    // It comes before the other frames, since there is only so much room for source lines.
    let lead = code.describer.culprit(telling).map(|frame| code.frame(&frame));
    Site {
        id: entry.id.to_string(),
        others: 0,
        shared: entry.history.is_some_and(|index| part.siblings.contains_key(&index)),
        stack: code.stack(&frames),
        lead,
        op: entry.op.map(|op| code.text(shown(op, 200))),
        history: history.map(|flow| part.step(flow)).collect(),
        facts: if is_detailed { facts(part, entry, code) } else { Vec::new() },
        freers: Vec::from_iter(freers.map(|&(stack, part)| {
            (part.into(), code.stack(&Vec::from_iter(process.frames_of(stack))))
        })),
        rule: rule.map(|rule| code.text(rule)),
        ..site
    }
}

/// Sentences, each perhaps with the id of the site that it names.
fn facts<'a>(
    part: &Part<'_, 'a>,
    entry: &Entry<'_, 'a>,
    code: &Code<'_, '_, 'a>,
) -> Vec<(String, Option<String>)> {
    let (process, describer, mut lines) = (part.process, code.describer, Vec::new());
    if let Some((finding, _)) = entry.growth {
        let others = count(finding.sites.len() as u64 - 1, "other site");
        let subject =
            if finding.sites.len() > 1 { format!("with {others}, it") } else { "it".into() };
        lines.push(format!("{subject} {}", growth::headline(finding)));
        lines.extend(growth::doubts(finding));
        lines.extend(finding.suppressed_by.map(|rule| describer.suppressed(rule)));
    }
    lines.extend(entry.judged().filter_map(|site| describer.remark(site)));
    if let Some(site) = entry.cleaned {
        let amount = amount(site.bytes, site.blocks);
        lines.push(format!("{amount} never closed ({})", peak(site).unwrap_or_default()));
    }
    let siblings = entry.history.and_then(|index| part.siblings.get(&index)).into_iter().flatten();
    let mut links = Vec::from_iter(siblings.filter(|(id, _)| *id != entry.id).map(|(id, kind)| {
        (format!("its stack also has what is {}", kind.phrase()), Some(id.to_string()))
    }));
    if let Some(site) = entry.alive {
        let held = process.chain(site).filter(|_| !site.hangs_on_java());
        lines
            .extend(held.map(|held| chain::words(&held, site.kind, |frame| describer.name(frame))));
        lines.extend(contents(site));
        let link = |verb: &str, link: &Link| {
            let other = &process.sites[link.site];
            let origin = describer.origin_of(&Vec::from_iter(process.frames(other)), None);
            let amount = amount(link.bytes, link.blocks);
            (format!("{} from {origin}", verb.replace("{}", &amount)), Some(other.id.to_string()))
        };
        links.extend(site.held.iter().take(LISTED).map(|it| link("holds {}", it)));
        links.extend(site.holders.iter().take(LISTED).map(|it| link("{} hang on those", it)));
    }
    if let Some(past) =
        part.census.past.as_ref().zip(entry.history).map(|(past, at)| &past.sites[at])
    {
        let (smallest, largest) = (size(past.smallest), size(past.largest));
        lines.extend((smallest != largest).then(|| format!("sizes from {smallest} to {largest}")));
        let brief = percent(past.brief_share());
        let short = format!("{brief} lived for less than {} ms", Account::BRIEF_MILLIS);
        lines.extend((past.brief > 0).then_some(short));
    }
    links.into_iter().chain(lines.iter().map(|line| (shown(line, 1000), None))).collect()
}

/// Its shapes, and its oldest resources.
fn contents(site: &analyse::Site) -> impl Iterator<Item = String> {
    let details = site.details.iter().map(|(detail, part)| (attributes(detail), part.blocks));
    let details = details.filter(|(words, _)| !words.is_empty()).take(LISTED);
    let samples = site.samples.iter().take(LISTED).map(|sample| {
        let (bytes, age) = (size(sample.bytes), duration(sample.age_seconds));
        format!("among the oldest: {bytes} at {}, {age} old", hex(sample.address))
    });
    details.map(|(words, blocks)| format!("{} × {words}", number(blocks))).chain(samples)
}
