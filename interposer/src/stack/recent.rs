//! A thread's recent whole stacks, in the order in which it came to them.
//!
//! A loop that allocates from many places meets its last stack only far out, but it comes back to the
//! same stacks in the same order. Checking the one that came next the last time reads memory from
//! front to back, where a walk would miss the cache twice for each frame.

use core::ptr::NonNull;

use wire::{Pc, StackId};

use super::evidence::{Evidence, Known, Position};
use crate::{arch, os};

const LOG_WORDS: u32 = 1 << 16;
const HEADS: usize = 2048;
/// A stack that rests on more words is not kept.
const MOST_WORDS: usize = 256;
/// How many stacks that begin alike are tried.
const MOST_TRIES: usize = 6;
/// A thread gets its log after this many walks, so that one which rarely allocates stays small.
const WARM_UP: u32 = 4096;
/// A word of evidence has its distance from the stack pointer, in words, below its value.
const DISTANCE_BITS: u32 = 16;

/// A place in the log: a count of words that only grows. Old entries are written over.
type Link = u32;

/// The words of its evidence follow, the innermost first.
#[repr(C)]
struct Entry {
    at: Position,
    id: StackId,
    words: u16,
    needs_fp: bool,
    /// The one before it that begins alike, and the one that the thread came to next.
    older: Link,
    next: Link,
    /// The last two frames that were put inside it, each with the stack that this gave.
    inner: [Pc; 2],
    children: [StackId; 2],
}

const ENTRY_WORDS: u32 = (size_of::<Entry>() / 8) as u32;

#[repr(C)]
struct Log {
    heads: [Link; HEADS],
    /// The last entry runs on past [`LOG_WORDS`].
    words: [u64; (LOG_WORDS + ENTRY_WORDS) as usize + MOST_WORDS],
}

#[derive(Default)]
pub(super) struct Recent {
    log: Option<NonNull<Log>>,
    /// Only the links above this still lead to their entries.
    floor: Link,
    end: Link,
    /// That of the last stack that was found or kept.
    last: Link,
    walks: u32,
}

fn head_of(at: Position) -> usize {
    ((at.sp ^ at.pc.0 << 16).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - HEADS.ilog2())) as usize
}

impl Drop for Recent {
    fn drop(&mut self) {
        // SAFETY: it was mapped with this size, for this cache alone.
        self.log.inspect(|log| unsafe { os::unmap(log.as_ptr().cast(), size_of::<Log>()) });
    }
}

impl Recent {
    pub(super) fn clear(&mut self) {
        self.floor = self.end.saturating_sub(1);
    }

    #[inline(always)]
    fn entry(&mut self, link: Link) -> Option<(&mut Entry, &[u64])> {
        let log = self.log.filter(|_| link > self.floor)?.as_ptr();
        // SAFETY: every link was given by `keep`, and one above the floor has not been written over.
        unsafe {
            let start = (&raw mut (*log).words).cast::<u64>().add((link % LOG_WORDS) as usize);
            let entry = &mut *start.cast::<Entry>();
            let words =
                core::slice::from_raw_parts(start.add(ENTRY_WORDS as usize), entry.words.into());
            Some((entry, words))
        }
    }

    /// The entry's stack, if that is the one from `at`.
    #[inline(always)]
    fn check(&mut self, link: Link, at: Position) -> Option<StackId> {
        let (entry, words) = self.entry(link)?;
        let stands = |&word: &u64| {
            let place = (at.sp as *const u64).wrapping_add(usize::from(word as u16));
            // SAFETY: the check runs outwards and stops at the first change, so this is a word that
            // a walk would read next, in this thread's stack.
            word >> DISTANCE_BITS == unsafe { place.read_volatile() }
        };
        // In groups, which the compiler unrolls.
        let (groups, rest) = words.as_chunks::<8>();
        let is_it = (entry.at.sp, entry.at.pc) == (at.sp, at.pc)
            && (!entry.needs_fp || entry.at.fp == at.fp)
            && groups.iter().all(|group| group.iter().all(stands))
            && rest.iter().all(stands);
        is_it.then_some(entry.id)
    }

    /// The stack from `at`, if it was kept and still stands.
    #[inline(always)]
    pub(super) fn find(&mut self, at: Position) -> Option<StackId> {
        let guess = self.entry(self.last).map_or(0, |(last, _)| last.next);
        let Some(id) = self.check(guess, at) else { return self.search(at, guess) };
        if guess != self.last {
            self.advance(guess);
        }
        Some(id)
    }

    /// Makes `link` the last, and has the one that may follow it fetched meanwhile.
    #[inline(always)]
    fn advance(&mut self, link: Link) {
        self.last = link;
        if let Some((next, log)) = self.entry(link).map(|(entry, _)| entry.next).zip(self.log) {
            let offset = size_of::<[Link; HEADS]>() + 8 * (next % LOG_WORDS) as usize;
            arch::expect_reads::<8>(log.as_ptr().cast::<u8>().wrapping_add(offset));
        }
    }

    #[inline(never)]
    fn search(&mut self, at: Position, tried: Link) -> Option<StackId> {
        // SAFETY: `keep` mapped the log for this thread alone.
        let mut link = *unsafe { self.log?.as_ref() }.heads.get(head_of(at))?;
        for _ in 0..MOST_TRIES {
            let older = self.entry(link)?.0.older;
            if let Some(id) = (link != tried).then(|| self.check(link, at)).flatten() {
                self.come_to(link);
                return Some(id);
            }
            link = older;
        }
        None
    }

    fn come_to(&mut self, link: Link) {
        if let Some((last, _)) = self.entry(self.last) {
            last.next = link;
        }
        self.advance(link);
    }

    /// Keeps the stack whose innermost frame is `frame`. `evidence` runs inwards.
    #[inline]
    pub(super) fn keep(&mut self, frame: Known, evidence: &[Evidence]) -> Option<()> {
        if self.log.is_none() {
            self.walks = (self.walks + 1) % WARM_UP;
            self.log =
                (self.walks == 0).then(|| os::map(size_of::<Log>())).flatten().map(NonNull::cast);
        }
        // SAFETY: it was mapped for this thread alone, and zero is a valid log.
        let log = unsafe { self.log.filter(|_| evidence.len() <= MOST_WORDS)?.as_mut() };
        if self.end > Link::MAX / 2 {
            (log.heads, self.floor, self.end, self.last) = ([0; HEADS], 0, 0, 0);
        }
        let link = self.end.max(self.floor + 1);
        let end = link + ENTRY_WORDS + evidence.len() as u32;
        (self.floor, self.end) = (self.floor.max(end.saturating_sub(LOG_WORDS)), end);

        let words = log.words.get_mut((link % LOG_WORDS) as usize..)?;
        let (header, words) = words.split_at_mut_checked(ENTRY_WORDS as usize)?;
        let mut spill = 0;
        for (word, Evidence { address, value }) in words.iter_mut().zip(evidence.iter().rev()) {
            let distance = address.wrapping_sub(frame.at.sp).rotate_right(3);
            spill |= distance >> DISTANCE_BITS | value >> (64 - DISTANCE_BITS);
            *word = value << DISTANCE_BITS | distance;
        }
        let (Known { at, id, needs_fp, .. }, words) = (frame, evidence.len() as u16);
        let head = log.heads.get_mut(head_of(at)).filter(|_| spill == 0)?;
        let (older, inner, children) = (core::mem::replace(head, link), [Pc(0); 2], [id; 2]);
        let entry = Entry { at, id, words, needs_fp, older, next: link, inner, children };
        // SAFETY: those are as many words as an entry has, and are aligned as it is.
        unsafe { header.as_mut_ptr().cast::<Entry>().write(entry) };
        self.come_to(link);
        Some(())
    }

    /// What `find` gives for a frame at `pc` inside `parent`. The last stack remembers its answers.
    #[inline(always)]
    pub(super) fn child(
        &mut self,
        parent: StackId,
        pc: Pc,
        find: impl FnOnce() -> Option<StackId>,
    ) -> Option<StackId> {
        let Some((entry, _)) = self.entry(self.last).filter(|(entry, _)| entry.id == parent) else {
            return find();
        };
        match (entry.inner, entry.children) {
            ([known, _], [child, _]) | ([_, known], [_, child]) if known == pc => Some(child),
            ([inner, _], [older, _]) => {
                let child = find()?;
                (entry.inner, entry.children) = ([pc, inner], [child, older]);
                Some(child)
            }
        }
    }
}
