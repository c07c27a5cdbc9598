//! Decides which of the live blocks of Java code the program should have released.

use hashbrown::{HashMap, HashSet};
use indexmap::IndexMap;
use wire::Language;

use super::nature::{self, MOST_KEPT, Nature};
use super::{Custody, Ruling};
use crate::analyse::site_id::StackKeys;
use crate::analyse::suppressed::Suppressor;
use crate::analyse::{ProcessReport, frames, hooked};
use crate::capture::{Kind, Origin, Resource, Stacks, Tie};
use crate::ledger::{HEAP, MAPPING};

/// The live blocks of one stack. They share one fate, since an old address in a dead object can
/// make any one of them seem held.
struct Group {
    nature: Nature,
    /// See [`nature::is_set_up`].
    is_set_up: bool,
    members: Vec<Member>,
    threads: HashSet<u32>,
}

struct Member {
    origin: usize,
    tie: Tie,
    blocks: u64,
}

/// By the sameness of their stacks.
type Groups = IndexMap<u64, Group>;

impl Group {
    fn count(&self, takes: impl Fn(Tie) -> bool) -> u64 {
        self.members.iter().filter(|it| takes(it.tie)).map(|it| it.blocks).sum()
    }

    fn is_mostly(&self, takes: impl Fn(Tie) -> bool) -> bool {
        self.count(takes) * 2 >= self.count(|_| true)
    }

    fn has_more_than(&self, most: u64) -> bool {
        self.count(|_| true) > most * self.threads.len() as u64
    }

    fn is_once(&self) -> bool {
        match self.nature {
            Nature::Once => true,
            Nature::Pooled(most) => !self.has_more_than(most),
            _ => self.is_set_up && !self.has_more_than(MOST_KEPT),
        }
    }

    /// Whether Java code holds them one by one, for the program to release.
    fn has_handles(&self) -> bool {
        match self.nature {
            _ if self.is_once() => false,
            Nature::Once | Nature::Window => false,
            Nature::Pooled(_) => true,
            Nature::Inflater | Nature::Resource => {
                self.is_mostly(|it| !matches!(it, Tie::Under(_)))
            }
            Nature::Native => self.is_mostly(|tie| tie == Tie::Direct),
        }
    }

    fn custody(&self, has_head: bool) -> Custody {
        match self.nature {
            _ if self.is_once() => Custody::Once,
            Nature::Pooled(_) => Custody::Kept,
            _ if self.has_handles() => Custody::Handle,
            _ if has_head => Custody::Part,
            Nature::Window => Custody::Once,
            _ if self.has_more_than(MOST_KEPT) => Custody::Kept,
            _ => Custody::Once,
        }
    }
}

/// One for each origin of `resource`.
pub(in crate::analyse) fn rulings<'a>(
    report: &ProcessReport<'a>,
    resource: &Resource,
    suppressor: &mut Suppressor<'a>,
) -> Vec<Ruling> {
    let (process, stacks, keys) = (report.process, &report.capture.stacks, &*report.keys);
    let (origins, rules) = (&resource.origins, suppressor.rules_for(process, resource, stacks));
    let mut rulings = Vec::from_iter(origins.iter().zip(&rules).map(|(origin, &rule)| Ruling {
        kind: origin.kind,
        rule,
        holder: origin.holder,
        custody: None,
        excuse: hooked::excuse(process, resource, origin, stacks),
    }));
    let groups = groups(resource, (stacks, keys), |index| {
        keys.owner(origins[index].stack) == Language::Java
            && rulings[index].excuse.is_none()
            && rules[index].is_none_or(|rule| suppressor.is_users(rule))
    });
    let heads = groups.iter().filter(|(_, group)| group.has_handles());
    let heads = HashMap::<_, _>::from_iter(heads.map(|(&key, group)| (key, group)));
    let head_of = |tie| match tie {
        Tie::Under(stack) => heads.get(&keys.sameness(stack)).copied(),
        _ => None,
    };

    for group in groups.values() {
        let under = group.members.iter().filter_map(|it| Some((head_of(it.tie)?, it.blocks)));
        let usual = under.max_by_key(|&(_, blocks)| blocks).map(|(head, _)| head);
        let custody = group.custody(usual.is_some());
        for &Member { origin: index, tie, .. } in &group.members {
            let (ruling, Origin { stack, kind, .. }) = (&mut rulings[index], &origins[index]);
            ruling.custody = Some(custody);
            let is_known = *kind != Kind::Unscanned || resource.name != HEAP;
            if process.is_garbage_collected && is_known && custody != Custody::Once {
                ruling.kind = Kind::Unreleased;
                // No rule has been tried on what was not scanned.
                if *kind == Kind::Unscanned {
                    ruling.rule = suppressor.rule_for_growth(process, *stack, stacks);
                }
            } else if kind.is_lost() {
                continue;
            }
            let head = head_of(tie).or(usual).filter(|_| custody == Custody::Part);
            let mut holders = head.iter().flat_map(|head| &head.members).map(|it| it.origin);
            let holder = holders.find(|&at| ruling.kind.is_lost() || !origins[at].kind.is_lost());
            ruling.holder = holder.map(|index| index as u32);
            ruling.rule = ruling.rule.or_else(|| rules[holder?]);
        }
    }
    // A holder stands under no other.
    for index in 0..rulings.len() {
        let outer = rulings[index].holder.and_then(|holder| rulings[holder as usize].holder);
        rulings[index].holder = outer.or(rulings[index].holder);
    }
    rulings
}

fn groups(
    resource: &Resource,
    (stacks, keys): (&Stacks, &StackKeys),
    takes: impl Fn(usize) -> bool,
) -> Groups {
    let (mut groups, mut traits, mut places) = (Groups::new(), HashMap::new(), HashMap::new());
    for (index, origin) in resource.origins.iter().enumerate().filter(|it| takes(it.0)) {
        let of_frames = || {
            let frames = Vec::from_iter(frames::of(origin.stack, stacks));
            let nature = match Nature::of(&frames)? {
                // Whoever declares a resource means it to be released.
                Nature::Native if ![HEAP, MAPPING].contains(&&*resource.name) => Nature::Resource,
                nature => nature,
            };
            Some((nature, nature::is_set_up(&frames), nature::seems_handle(&frames)))
        };
        let key = keys.sameness(origin.stack);
        let Some((nature, is_set_up, seems_handle)) = *traits.entry(key).or_insert_with(of_frames)
        else {
            continue;
        };
        let tie = match origin.holder {
            Some(holder) => Tie::Under(resource.origins[holder as usize].stack),
            None if origin.kind != Kind::Unscanned => origin.tie,
            None if seems_handle && resource.name == HEAP => Tie::Direct,
            None => Tie::Library,
        };
        // The next of a list is as much a handle as its first.
        let is_own = matches!(tie, Tie::Under(head) if keys.sameness(head) == key);
        let tie = if is_own { Tie::Direct } else { tie };
        let entry = groups.entry(key);
        let (place, (members, threads)) = (entry.index(), Default::default());
        let group = entry.or_insert(Group { nature, is_set_up, members, threads });
        places.insert(index as u32, (place, group.members.len()));
        group.members.push(Member { origin: index, tie, blocks: 0 });
    }
    for block in resource.live.iter().take_while(|_| !places.is_empty()) {
        if let Some(&(group, member)) = places.get(&block.origin) {
            groups[group].members[member].blocks += 1;
            groups[group].threads.insert(block.thread);
        }
    }
    groups
}
