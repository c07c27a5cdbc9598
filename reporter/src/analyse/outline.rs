//! Chooses what a short report shows in full: what is lost leads, and the rest is summed up.

use std::cmp::Reverse;

use wire::Bytes;

use super::{Custody, Excuse, Link, ProcessReport, Report, Site, Standing, Sum, View};
use crate::capture::{Ending, Kind, Scan};

/// What to show in full beyond the usual.
#[derive(Clone, Copy)]
pub(crate) struct Focus {
    /// The most sites.
    pub(crate) most: usize,
    pub(crate) has_reachable: bool,
    /// Also what a gate or a suppression has accepted.
    pub(crate) has_accepted: bool,
}

/// Why some sites get only a sum.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fold {
    Known,
    Kind(Kind),
    Excused(Excuse),
    /// A managed runtime's own memory, by what its rule calls that.
    Runtime(&'static str),
    Suppressed,
}

/// The sites of one kind of resource.
pub(crate) struct Outline<'r, 'a> {
    /// Worst first, each with the indirect sites that stand under it.
    pub(crate) shown: Vec<(&'r Site<'a>, Vec<Link>)>,
    /// Those for which there was no room.
    pub(crate) cut: Sum,
    pub(crate) folded: Vec<(Fold, Sum)>,
}

impl<'a> Report<'a> {
    /// The processes to show in full, in their order: each capture's command, and the `most` that
    /// grow, have lost or hold the most. Then the others, worst first. Those that `exec` replaced are left
    /// out. A gate wants only those that fail it.
    pub(crate) fn by_interest(&self, most: usize) -> [Vec<&ProcessReport<'a>>; 2] {
        let all = self.processes.iter().enumerate();
        let mut all =
            Vec::from_iter(all.filter(|(_, each)| each.process.ending != Ending::Replaced));
        let is_alone = all.len() == 1;
        // Unless a view may have more to say of it, a process needs a site that the filter takes.
        let is_all_alive = self.query.views.iter().all(|it| matches!(it, View::Leaks | View::Ages));
        all.retain(|(_, each)| {
            let is_empty = each.judged().next().is_none() && each.growth.findings.is_empty();
            is_alone || !(is_all_alive && each.is_sifted() && is_empty)
        });
        let is_narrow = self.verdict.is_some() && most != usize::MAX && !is_alone;
        let grows = |each: &ProcessReport| match is_narrow {
            true => each.growth.failing().next().is_some(),
            false => {
                each.growth.open().next().is_some() || each.resident.shown(false).next().is_some()
            }
        };
        let resident = |each: &ProcessReport| {
            let memory = each.process.memory.as_ref().filter(|_| self.query.shows(View::Memory));
            memory.map_or(0, |memory| memory.peak.0)
        };
        all.retain(|(_, each)| !is_narrow || each.failing().sites > 0 || grows(each));
        all.sort_by_cached_key(|(_, each)| {
            let lost = self.query.shows(View::Leaks).then(|| each.lost().bytes);
            let rest = (resident(each), each.lost().bytes, each.held().bytes);
            Reverse((each.failing().bytes, grows(each), lost, rest))
        });
        let has_lost = all.iter().any(|(_, each)| each.lost().sites > 0);
        let (mut full, rest): (Vec<_>, Vec<_>) =
            all.into_iter().enumerate().partition(|(rank, (_, each))| {
                let has_more = if has_lost && most != usize::MAX && !is_narrow {
                    each.lost().sites > 0
                } else {
                    !each.sites.is_empty()
                };
                let is_named = !self.query.filter.processes.is_empty();
                is_alone
                    || (each.process.is_command() && !is_narrow)
                    || (*rank < most && (has_more || grows(each) || is_named || resident(each) > 0))
            });
        full.sort_by_key(|(_, (index, _))| *index);
        [full, rest].map(|part| part.into_iter().map(|(_, (_, each))| each).collect())
    }

    pub(crate) fn outline<'r>(
        &self,
        process: &'r ProcessReport<'a>,
        resource: &str,
        focus: Focus,
    ) -> Outline<'r, 'a> {
        let fold = |site: &Site| match (site.standing, site.kind) {
            _ if focus.has_accepted || site.standing.fails() => None,
            _ if site.suppressed_by.is_some() => {
                let runtime = site.suppressed_by.and_then(|rule| self.rules[rule].runtime);
                Some(runtime.map_or(Fold::Suppressed, Fold::Runtime))
            }
            _ if site.excuse.is_some_and(|it| it != Excuse::Workspace) => {
                site.excuse.map(Fold::Excused)
            }
            (Standing::Known, _) => Some(Fold::Known),
            // Reachability says nothing of what Java code holds.
            _ if site.is_programs() && self.verdict.is_none() => None,
            (_, Kind::Reachable) => (!focus.has_reachable).then_some(Fold::Kind(site.kind)),
            (_, Kind::Possible) if site.custody == Some(Custody::Once) => {
                Some(Fold::Kind(site.kind))
            }
            (Standing::Fine, _) if self.verdict.is_some() => Some(Fold::Kind(site.kind)),
            _ => None,
        };
        let (mut shown, mut folded) = (Vec::new(), std::collections::BTreeMap::<_, Sum>::new());
        for site in process.sites.iter().filter(|site| site.resource == resource) {
            let held = site.held.iter().filter(|link| fold(&process.sites[link.site]).is_none());
            let held = Vec::from_iter(held.copied());
            match fold(site) {
                Some(fold) if held.is_empty() => {
                    folded.entry(fold).or_default().add(site.blocks, site.bytes)
                }
                _ if site.holders.is_empty() => shown.push((site, held)),
                _ => {}
            }
        }
        let with_held = |(site, held): &(&Site, Vec<Link>)| {
            let sum = held.iter().fold((site.bytes.0, site.blocks), |(bytes, blocks), link| {
                (bytes.saturating_add(link.bytes.0), blocks + link.blocks)
            });
            (Bytes(sum.0), sum.1)
        };
        shown.sort_by_cached_key(|entry| {
            let site = entry.0;
            (
                !site.standing.fails(),
                site.suppressed_by.is_some(),
                site.kind,
                site.rank(),
                Reverse(with_held(entry)),
            )
        });
        let mut cut = Sum::default();
        for (bytes, blocks) in
            shown.drain(focus.most.min(shown.len())..).map(|entry| with_held(&entry))
        {
            cut.add(blocks, bytes);
        }
        Outline { shown, cut, folded: folded.into_iter().collect() }
    }
}

impl ProcessReport<'_> {
    pub(crate) fn is_scanned(&self) -> bool {
        self.process.scan == Scan::Done
    }

    pub(crate) fn lost(&self) -> Sum {
        Sum::of(self.sites.iter().filter(|site| site.is_leak()))
    }

    pub(crate) fn failing(&self) -> Sum {
        Sum::of(self.judged().filter(|site| site.standing.fails()))
    }
}
