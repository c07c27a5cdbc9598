//! Groups a process's live resources into sites.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use hashbrown::{HashMap, HashSet};
use indexmap::IndexMap;
use wire::{Address, Bytes, Language};

use super::java::Ruling;
use super::site_id::{SiteId, StackKeys};
use super::{Custody, Excuse, Extent, ProcessReport, Sieve, Standing, Sum};
use crate::capture::{Block, Chain, Detail, Kind, Micros, Origin, Process, Resource, Stack};

/// The live resources that one stack made under one op, and that have one verdict.
pub(crate) struct Site<'a> {
    pub(crate) id: SiteId,
    pub(crate) resource: &'a str,
    pub(crate) op: Option<&'a str>,
    pub(crate) owner: Language,
    pub(crate) kind: Kind,
    /// The worst that the scan found of its blocks. Only in Java code is `kind` another.
    pub(crate) reach: Kind,
    /// If a program's Java code made it.
    pub(crate) custody: Option<Custody>,
    /// If it was never closed: the most that was alive at once.
    pub(crate) peak: Option<Extent>,
    pub(crate) blocks: u64,
    pub(crate) bytes: Bytes,
    /// The standard error of `bytes`, if that is an estimate.
    pub(crate) error: Option<Bytes>,
    /// How many threads made its blocks. Not counted for those that are reachable or unscanned.
    pub(crate) threads: u64,
    /// Its part of the live bytes of its resource, from 0 to 1.
    pub(crate) share: f64,
    /// The oldest, oldest first.
    pub(crate) samples: Vec<Sample>,
    /// The attributes of its tensors, each with the part that has them. The largest first.
    pub(crate) details: Vec<(&'a Detail, Extent)>,
    pub(crate) excuse: Option<Excuse>,
    /// An index into the report's `rules`.
    pub(crate) suppressed_by: Option<usize>,
    /// Of an indirect site or a handle's part: the ones that hold its blocks. Largest first.
    pub(crate) holders: Vec<Link>,
    /// Of a definite site or a handle: the ones that it holds blocks of. Largest first.
    pub(crate) held: Vec<Link>,
    /// Of a reachable or possible site: how one of its blocks is held.
    pub(super) chain: Option<&'a Chain>,
    pub(crate) standing: Standing,
    pub(super) stack: Stack,
}

/// The blocks of an indirect site that one definite site holds.
#[derive(Clone, Copy)]
pub(crate) struct Link {
    /// The other of the two, as an index into the process's sites.
    pub(crate) site: usize,
    pub(crate) blocks: u64,
    pub(crate) bytes: Bytes,
}

pub(crate) struct Sample {
    pub(crate) address: Address,
    pub(crate) bytes: Bytes,
    pub(crate) age_seconds: f64,
    pub(crate) thread: u32,
    pub(crate) detail: Option<Box<Detail>>,
}

/// Candidates for samples, the youngest on top.
pub(super) type Oldest = BinaryHeap<(Micros, Address, Bytes, u32, u32)>;

impl Sample {
    /// Keeps `block` if it is among the `most` oldest so far.
    pub(super) fn offer(oldest: &mut Oldest, most: usize, block: Block) {
        let sample = (block.born, block.address, block.bytes, block.thread, block.origin);
        if oldest.len() < most {
            oldest.push(sample);
        } else if let Some(mut youngest) = oldest.peek_mut().filter(|last| sample < **last) {
            *youngest = sample;
        }
    }

    /// Oldest first, with their ages at `end`.
    pub(super) fn list(oldest: Oldest, resource: &Resource, end: Micros) -> Vec<Self> {
        let sample = |(born, address, bytes, thread, origin): (_, _, _, _, u32)| Self {
            address,
            bytes,
            age_seconds: end.seconds_since(born),
            thread,
            detail: resource.origins[origin as usize].detail.clone(),
        };
        oldest.into_sorted_vec().into_iter().map(sample).collect()
    }
}

impl<'a> Site<'a> {
    /// What every view says of a site.
    pub(crate) fn name(&self) -> (SiteId, Option<&'a str>, Stack) {
        (self.id, self.op, self.stack)
    }

    pub(crate) fn extent(&self) -> Extent {
        Extent { blocks: self.blocks, bytes: self.bytes }
    }

    /// Whether it is lost or not released, and not suppressed.
    pub(crate) fn is_leak(&self) -> bool {
        self.kind.is_lost() && self.suppressed_by.is_none()
    }

    /// Whether it has no verdict, and neither a rule nor an excuse stands for one.
    pub(crate) fn is_unjudged(&self) -> bool {
        self.kind == Kind::Unscanned && self.suppressed_by.is_none() && self.excuse.is_none()
    }

    /// The indirect blocks that it holds.
    pub(crate) fn indirect(&self) -> Sum {
        Sum::of_links(&self.held)
    }
}

struct Tally<'a> {
    id: SiteId,
    first: &'a Origin,
    /// That of `first`.
    ruling: Ruling,
    reach: Kind,
    blocks: u64,
    bytes: Bytes,
    variance: f64,
    oldest: Oldest,
    threads: HashSet<u32>,
    details: IndexMap<&'a Detail, Extent>,
}

/// What decides how a process's resources are grouped.
pub(super) struct Grouping<'a, 'k> {
    pub(super) process: &'a Process,
    pub(super) keys: &'k StackKeys,
    pub(super) sieve: &'k Sieve,
    pub(super) samples: usize,
}

impl<'a> Grouping<'a, '_> {
    /// Appends the sites of `resource`, largest first. `rulings` has one for each origin.
    pub(super) fn add(
        &self,
        resource: &'a Resource,
        rulings: &[Ruling],
        ProcessReport { sites, left_out, site_of, .. }: &mut ProcessReport<'a>,
    ) {
        let (mut tallies, tally_of) = self.tallies(resource, rulings);
        let mut links = self.count((resource, rulings), |_| true, &tally_of, &mut tallies);
        self.make_ids_unique(&mut tallies);
        // Only now, since the ids must be those of a report without a filter.
        let is_filtered = !self.sieve.filter.is_empty();
        if is_filtered {
            links = self.count_taken((resource, rulings), &tally_of, &mut tallies);
        }

        sites.reserve(tallies.len());
        let mut tallies = Vec::from_iter(tallies.into_iter().enumerate());
        tallies.sort_by_cached_key(|(_, tally)| (Reverse((tally.bytes, tally.blocks)), tally.id));
        let mut places = vec![None; tallies.len()];
        for (index, tally) in tallies {
            if is_filtered && tally.blocks == 0 {
                left_out.push(self.site(tally, resource));
            } else {
                places[index] = Some(sites.len());
                sites.push(self.site(tally, resource));
            }
        }
        // A site that has lost a holder to the filter stands alone, so that all of it is shown.
        links.retain(|_, sum| !is_filtered || sum.blocks > 0);
        let orphans = links.keys().filter(|(holder, _)| places[*holder].is_none());
        let orphans = HashSet::<_>::from_iter(orphans.map(|&(_, held)| held));
        links.retain(|(_, held), _| !orphans.contains(held));
        for ((holder, held), Sum { blocks, bytes, .. }) in links {
            let Some((holder, held)) = places[holder].zip(places[held]) else { continue };
            sites[holder].held.push(Link { site: held, blocks, bytes });
            sites[held].holders.push(Link { site: holder, blocks, bytes });
        }
        site_of.push(tally_of.iter().map(|&tally| Some(places[tally]? as u32)).collect());
    }

    /// Counts anew, and only what the filter takes.
    fn count_taken(
        &self,
        (resource, rulings): (&'a Resource, &[Ruling]),
        tally_of: &[usize],
        tallies: &mut [Tally<'a>],
    ) -> IndexMap<(usize, usize), Sum> {
        let (process, filter) = (self.process, &self.sieve.filter);
        let is_taken = Vec::from_iter(tallies.iter_mut().map(|tally| {
            (
                tally.blocks,
                tally.bytes,
                tally.variance,
                tally.oldest,
                tally.threads,
                tally.details,
            ) = Default::default();
            let Origin { stack, op, .. } = *tally.first;
            filter.takes_resource(&resource.name)
                && self.sieve.takes_site(stack, process.op(op), self.keys.owner(stack))
        }));
        let takes = |block: &Block| {
            is_taken[tally_of[block.origin as usize]] && filter.takes_block(block, process.ended)
        };
        self.count((resource, rulings), takes, tally_of, tallies)
    }

    /// Empty tallies, and the index of each origin's.
    fn tallies(&self, resource: &'a Resource, rulings: &[Ruling]) -> (Vec<Tally<'a>>, Vec<usize>) {
        let (mut tallies, mut indexes) = (Vec::<Tally>::new(), HashMap::new());
        let origins = resource.origins.iter().zip(rulings);
        let tally_of = Vec::from_iter(origins.map(|(first, &ruling)| {
            let id = self.keys.id(first.stack, &resource.name, self.process.op(first.op));
            let key = (
                self.keys.sameness(first.stack),
                first.op,
                ruling.kind,
                ruling.rule,
                ruling.custody,
                ruling.excuse,
            );
            let index = *indexes.entry(key).or_insert_with(|| {
                let (blocks, bytes, oldest, threads, details) = Default::default();
                tallies.push(Tally {
                    id,
                    first,
                    ruling,
                    reach: first.kind,
                    blocks,
                    bytes,
                    variance: 0.0,
                    oldest,
                    threads,
                    details,
                });
                tallies.len() - 1
            });
            tallies[index].id = tallies[index].id.min(id);
            tallies[index].reach = tallies[index].reach.min(first.kind);
            index
        }));
        (tallies, tally_of)
    }

    /// Returns what each tally holds of each other, largest first.
    fn count(
        &self,
        (resource, rulings): (&'a Resource, &[Ruling]),
        takes: impl Fn(&Block) -> bool,
        tally_of: &[usize],
        tallies: &mut [Tally<'a>],
    ) -> IndexMap<(usize, usize), Sum> {
        let mut sums = vec![Sum::default(); tally_of.len()];
        for block in resource.live.iter().filter(takes) {
            let (blocks, bytes) = resource.weight_of(block);
            sums[block.origin as usize].add(blocks, bytes);
            let Tally { ruling, oldest, threads, variance, .. } =
                &mut tallies[tally_of[block.origin as usize]];
            if bytes != block.bytes {
                *variance += resource.variance_of(block);
            }
            if ruling.kind < Kind::Reachable {
                threads.insert(block.thread);
            }
            Sample::offer(oldest, self.samples, block);
        }
        let mut links = IndexMap::<_, Sum>::new();
        let origins = resource.origins.iter().zip(rulings);
        for (((origin, ruling), sum), &index) in origins.zip(sums).zip(tally_of) {
            if let Some(detail) = origin.detail.as_deref().filter(|_| sum.blocks > 0) {
                tallies[index].details.entry(detail).or_default().add(sum.blocks, sum.bytes);
            }
            tallies[index].blocks += sum.blocks;
            tallies[index].bytes += sum.bytes;
            if let Some(holder) = ruling.holder {
                let link = links.entry((tally_of[holder as usize], index));
                link.or_default().add(sum.blocks, sum.bytes);
            }
        }
        links.sort_by(|_, one, _, other| other.bytes.cmp(&one.bytes));
        links
    }

    /// One stack can have several kinds, and calls through a pointer have no number. The worst
    /// keeps the id, and of those the largest.
    fn make_ids_unique(&self, tallies: &mut [Tally]) {
        let mut order = Vec::from_iter(tallies);
        order.sort_by_cached_key(|tally| {
            let (stack, Ruling { kind, rule, .. }) = (tally.first.stack, tally.ruling);
            let size = Reverse((tally.bytes, tally.blocks));
            (kind, rule, size, tally.id, self.keys.sameness(stack))
        });
        let mut taken = HashSet::new();
        for tally in order {
            while !taken.insert(tally.id) {
                tally.id = tally.id.next();
            }
        }
    }

    fn site(&self, tally: Tally<'a>, resource: &'a Resource) -> Site<'a> {
        let Tally { id, first, ruling, reach, blocks, bytes, variance, oldest, threads, details } =
            tally;
        let mut details = Vec::from_iter(details);
        details.sort_by_key(|&(detail, part)| (Reverse((part.bytes, part.blocks)), detail));
        Site {
            id,
            resource: &resource.name,
            op: self.process.op(first.op),
            owner: self.keys.owner(first.stack),
            kind: ruling.kind,
            reach,
            custody: ruling.custody,
            peak: None,
            blocks,
            bytes,
            error: self.process.sampling_of(&resource.name).map(|_| Bytes(variance.sqrt() as u64)),
            threads: threads.len() as u64,
            share: bytes.0 as f64 / resource.totals.live_bytes.0.max(1) as f64,
            samples: Sample::list(oldest, resource, self.process.ended),
            details,
            excuse: ruling.excuse,
            suppressed_by: ruling.rule,
            holders: Vec::new(),
            held: Vec::new(),
            chain: first.chain.as_ref().filter(|_| !ruling.kind.is_lost()),
            standing: Standing::Fine,
            stack: first.stack,
        }
    }
}
