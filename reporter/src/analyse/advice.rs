//! What to do next, the most pressing first. Each piece of advice is made of its evidence.

use std::cmp::Reverse;

use hashbrown::HashMap;
use wire::{Bytes, Language};

use super::{Custody, Extent, Finding, Frame, Label, Past, ProcessReport, Site, SiteId, memory};
use crate::capture::{Detail, Hooks, Kind, Micros, Resource};
use crate::ledger::{BUFFER, TENSOR};

/// Fewer survivors of one site are no habit of a loop.
const LEAST_SURVIVORS: u64 = 5;
const LEAST_SHARE: f64 = 0.5;
/// The part of all its kind's births that must fall between a site's first survivor and its last.
const LEAST_STRETCH: f64 = 0.5;

pub(crate) struct Advice<'r, 'a> {
    pub(crate) evidence: Evidence<'r, 'a>,
    /// Where to look, unless it is about the whole process.
    pub(crate) subject: Option<Subject<'a>>,
    /// What is at stake.
    pub(crate) bytes: Bytes,
}

pub(crate) struct Subject<'a> {
    pub(crate) id: SiteId,
    pub(crate) resource: &'a str,
    pub(crate) op: Option<&'a str>,
    pub(crate) owner: Language,
    pub(crate) frames: Vec<Frame<'a>>,
}

pub(crate) enum Evidence<'r, 'a> {
    /// It is definitely lost, with the blocks that it holds.
    Lost(&'r Site<'a>),
    Unreleased(&'r Site<'a>),
    /// `kept` of the site's tensors have their autograd graphs, and so have `others`.
    Graphs {
        kept: Extent,
        are_scalars: bool,
        others: Extent,
    },
    /// So many views, with the bytes that they use and the bytes that they keep alive.
    SmallViews {
        views: u64,
        used: Bytes,
        kept: Bytes,
    },
    /// Of what one stack has made under an op.
    Survivors {
        made: u64,
        alive: Extent,
    },
    Growth(&'r Finding<'a>),
    NeverClosed(&'r Site<'a>),
    Resident(&'r memory::Finding),
}

impl Evidence<'_, '_> {
    /// As in JSON.
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Lost(_) => "lost",
            Self::Unreleased(_) => "unreleased",
            Self::Graphs { .. } => "graphs",
            Self::SmallViews { .. } => "small-views",
            Self::Survivors { .. } => "survivors",
            Self::Growth(_) => "growth",
            Self::NeverClosed(_) => "never-closed",
            Self::Resident(_) => "resident",
        }
    }

    /// What piles up comes before what has happened once, and that before what is only late.
    pub(crate) fn rank(&self) -> u8 {
        match self {
            Self::Graphs { .. } | Self::SmallViews { .. } | Self::Survivors { .. } => 0,
            Self::Lost(_) | Self::Unreleased(_) => 0,
            Self::Growth(_) => 1,
            Self::Resident(_) => 2,
            Self::NeverClosed(_) => 3,
        }
    }
}

impl Site<'_> {
    /// Its resources whose attributes are such.
    fn having(&self, is_such: impl Fn(&Detail) -> bool) -> Extent {
        self.details.iter().filter(|(detail, _)| is_such(detail)).map(|&(_, part)| part).sum()
    }
}

/// A model's weights and an optimizer's state survive too.
fn is_set_up(frames: &[Frame]) -> bool {
    let is_constructor = |frame: &Frame| {
        let Label::Function(name) = frame.label else { return false };
        let method = name.rsplit('.').next().unwrap_or(name);
        ["__init__", "_init_group", "<clinit>"].contains(&method)
            || (method == "<init>" && frame.is_own())
    };
    frames.iter().any(is_constructor)
}

impl<'a> ProcessReport<'a> {
    pub(crate) fn advice(&self) -> Vec<Advice<'_, 'a>> {
        let mut all = Vec::from_iter(self.resources().flat_map(|it| self.of_survivors(it)));
        let is_new = |all: &[Advice], ids: &[SiteId]| {
            !all.iter().flat_map(|advice| &advice.subject).any(|it| ids.contains(&it.id))
        };
        let of_site = |site: &Site<'a>, evidence, bytes| Advice {
            evidence,
            subject: Some(self.subject(site)),
            bytes,
        };
        let told = Vec::from_iter(all.iter().flat_map(|it| &it.subject).map(|it| it.id));
        for site in self.judged().filter(|it| it.suppressed_by.is_none() && it.holders.is_empty()) {
            let mut bytes = site.bytes;
            bytes += site.indirect().bytes;
            all.extend(match site.kind {
                _ if told.contains(&site.id) => None,
                Kind::Definite => Some(of_site(site, Evidence::Lost(site), bytes)),
                Kind::Unreleased => Some(of_site(site, Evidence::Unreleased(site), bytes)),
                Kind::NeverClosed if site.custody == Some(Custody::Handle) => Some(of_site(
                    site,
                    Evidence::NeverClosed(site),
                    site.peak.unwrap_or_default().bytes,
                )),
                _ => None,
            });
        }
        for finding in self.growth.open() {
            let Finding { id, resource, op, owner, bytes, .. } = *finding;
            if is_new(&all, &finding.sites) && !self.grows_with_tensors(finding) {
                let subject =
                    Some(Subject { id, resource, op, owner, frames: finding.frames.clone() });
                all.push(Advice { evidence: Evidence::Growth(finding), subject, bytes });
            }
        }
        let resident = self.resident.shown(false).filter(|finding| !finding.advice.is_empty());
        all.extend(resident.map(|finding| Advice {
            evidence: Evidence::Resident(finding),
            subject: None,
            bytes: Bytes((finding.rate * self.process.seconds()) as u64),
        }));
        all.sort_by_key(|advice| (advice.evidence.rank(), Reverse(advice.bytes)));
        all
    }

    fn subject(&self, site: &Site<'a>) -> Subject<'a> {
        let Site { id, resource, op, owner, .. } = *site;
        Subject { id, resource, op, owner, frames: self.frames(site).collect() }
    }

    /// Whether it is only the memory of tensors that grow at the same line.
    fn grows_with_tensors(&self, finding: &Finding) -> bool {
        let place =
            |it: &Finding| super::telling(&it.frames).map(|at| (at.label.to_string(), at.line));
        let mut tensors = self.growth.open().filter(|it| it.resource == TENSOR);
        finding.resource != TENSOR && tensors.any(|tensors| place(tensors) == place(finding))
    }

    /// For the tensors that a loop leaves behind, and for anything that an op does.
    fn of_survivors(&self, resource: &'a Resource) -> Vec<Advice<'_, 'a>> {
        let is_meant = |site: &&Site| {
            let is_kept = site.custody.is_none_or(|custody| custody <= Custody::Kept);
            let is_judged = site.owner != Language::Java || self.process.is_garbage_collected;
            site.resource == resource.name
                && (resource.hooks == Some(Hooks::Library)
                    || (site.op.is_some() && !site.kind.is_lost()))
                && site.blocks >= LEAST_SURVIVORS
                && site.suppressed_by.is_none()
                && site.excuse.is_none()
                && is_kept
                && is_judged
        };
        let has_any = resource.name != BUFFER && self.sites.iter().any(|site| is_meant(&site));
        let Some(past) = has_any.then(|| self.past(resource)).flatten() else { return Vec::new() };
        let mut times = HashMap::<usize, [Micros; 2]>::new();
        for (site, block) in self.live(resource) {
            let [first, last] = times.entry(site).or_insert([block.born; 2]);
            (*first, *last) = (block.born.min(*first), block.born.max(*last));
        }
        let (births, mut all) = (births_by_bucket(&past), Vec::new());
        let is_of_loop = |index: &usize| {
            let Some(&[first, last]) = times.get(index) else { return false };
            let buckets = past.edges.array_windows().zip(&births);
            let between = buckets.filter(|([from, to], _)| *from <= last && first <= *to);
            between.map(|(_, births)| births).sum::<f64>()
                >= LEAST_STRETCH * births.iter().sum::<f64>()
        };
        let sites =
            self.sites.iter().enumerate().filter(|(at, site)| is_meant(site) && is_of_loop(at));
        let sites = sites.map(|(_, site)| (site, self.subject(site)));
        let sites = Vec::from_iter(sites.filter(|(_, subject)| !is_set_up(&subject.frames)));

        // A loss leads, since the other tensors with graphs are what its graph has saved.
        let scalars = |site: &Site| {
            site.having(|it| it.has_graph && it.shape.as_ref().is_some_and(Vec::is_empty))
        };
        let graphed = |site: &Site| site.having(|detail| detail.has_graph);
        let lead =
            sites.iter().map(|(site, _)| *site).filter(|it| graphed(it).blocks >= LEAST_SURVIVORS);
        let youngest =
            |site: &Site| site.samples.first().map(|it| Reverse(it.age_seconds.to_bits()));
        let lead =
            lead.max_by_key(|site| (scalars(site).blocks, youngest(site))).map(|site| site.id);
        let all_graphed: Extent = sites.iter().map(|(site, _)| graphed(site)).sum();
        for (site, subject) in sites {
            let small =
                site.details.iter().filter_map(|(it, part)| Some((it.small_view?, part.blocks)));
            let sum = |side: usize| {
                let parts = small.clone().map(|(sizes, views)| sizes[side].0.saturating_mul(views));
                Bytes(parts.fold(0, u64::saturating_add))
            };
            let views = small.clone().map(|(_, views)| views).sum();
            let made = past.sites.iter().find(|it| it.id == site.id).map(|it| it.total.allocations);
            let (made, alive) = (made.unwrap_or(0).max(0) as u64, site.extent());
            let (evidence, bytes) = if lead == Some(site.id) {
                let (kept, are_scalars) = (graphed(site), scalars(site) == graphed(site));
                let bytes = Bytes(all_graphed.bytes.0.saturating_sub(kept.bytes.0));
                let others = Extent { blocks: all_graphed.blocks - kept.blocks, bytes };
                (Evidence::Graphs { kept, are_scalars, others }, all_graphed.bytes)
            } else if views >= LEAST_SURVIVORS {
                (Evidence::SmallViews { views, used: sum(0), kept: sum(1) }, sum(1))
            } else if site.having(|it| it.has_graph || it.has_small_views).blocks < LEAST_SURVIVORS
                && super::share(alive.blocks, made) >= LEAST_SHARE
            {
                (Evidence::Survivors { made, alive }, alive.bytes)
            } else {
                continue;
            };
            all.push(Advice { evidence, subject: Some(subject), bytes });
        }
        all
    }
}

fn births_by_bucket(past: &Past) -> Vec<f64> {
    let births = |bucket| past.flows(bucket).map(|(_, flow)| flow.allocations as f64).sum();
    (0..past.edges.len() - 1).map(births).collect()
}
