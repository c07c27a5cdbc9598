//! A thread's recent whole stacks, in the order in which it came to them.
//!
//! A loop that allocates from many places meets its last stack only far out, but it comes back to the
//! same stacks in the same order. Checking the one that came next the last time reads memory from
//! front to back, where a walk would miss the cache twice for each frame. Where the guesses mostly
//! fail, as in a recursion over data, the log costs more than it saves, and rests.

use core::ptr::NonNull;

use wire::{Pc, StackId};

use super::evidence::{Evidence, Known, Position};
use crate::{arch, os};

const LOG_WORDS: u32 = 1 << 16;
const HEADS: usize = 2048;
/// A stack that rests on more words is not kept.
const MOST_WORDS: usize = 256;
/// Words are checked in groups of so many.
const GROUP: usize = 4;
/// How many stacks that begin alike are tried.
const MOST_TRIES: usize = 6;
/// A thread gets its log after this many walks, so that one which rarely allocates stays small.
const WARM_UP: u32 = 4096;
/// The log is judged after so many wrong guesses, which is enough to fill it twice.
const TRIAL: u32 = 8192;
/// For how many walks it then rests, at first and at most.
const FIRST_REST: u32 = 4 * TRIAL;
const LONGEST_REST: u32 = 64 * TRIAL;
/// A word of evidence has its distance from the stack pointer, in words, below its value.
const DISTANCE_BITS: u32 = 16;

/// A place in the log: a count of words that only grows. Old entries are written over.
type Link = u32;

/// The words of its evidence follow, the innermost first. The last is repeated to fill its group.
#[repr(C)]
struct Entry {
    at: Position,
    id: StackId,
    groups: u16,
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
    /// The last entry runs on past [`LOG_WORDS`].
    words: [u64; (LOG_WORDS + ENTRY_WORDS) as usize + MOST_WORDS],
    heads: [Link; HEADS],
}

pub(super) struct Recent {
    log: Option<NonNull<Log>>,
    /// Only the links above this lead to entries. There are none without a log.
    floor: Link,
    end: Link,
    /// That of the last stack that was found or kept, and that of the one after it; or 0.
    last: Link,
    guess: Link,
    /// Of the trial that is under way.
    right: u32,
    wrong: u32,
    /// The walks for which it still rests, and how many the next rest has.
    resting: u32,
    next_rest: u32,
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
    pub(super) fn new() -> Self {
        let (log, floor, end, last, guess, right, wrong) = Default::default();
        let (resting, next_rest) = (WARM_UP, FIRST_REST);
        Self { log, floor, end, last, guess, right, wrong, resting, next_rest }
    }

    pub(super) fn clear(&mut self) {
        self.floor = self.end.saturating_sub(1);
    }

    #[inline(always)]
    fn place(&self, link: Link) -> *mut u64 {
        let log = self.log.map_or(core::ptr::null_mut(), NonNull::as_ptr);
        log.cast::<u64>().wrapping_add((link % LOG_WORDS) as usize)
    }

    #[inline(always)]
    fn entry(&mut self, link: Link) -> Option<(&mut Entry, &[[u64; GROUP]])> {
        // SAFETY: every link was given by `keep`, and one above the floor has not been written over.
        (link > self.floor).then(|| unsafe {
            let start = self.place(link);
            let entry = &mut *start.cast::<Entry>();
            let words = start.add(ENTRY_WORDS as usize).cast();
            let groups = core::slice::from_raw_parts(words, entry.groups.into());
            (entry, groups)
        })
    }

    /// The entry's stack, if that is the one from `at`. The entry is then the last.
    #[inline(always)]
    fn take(&mut self, link: Link, at: Position) -> Option<StackId> {
        let (entry, groups) = self.entry(link)?;
        if entry.at.pc != at.pc || entry.at.sp != at.sp || (entry.needs_fp && entry.at.fp != at.fp)
        {
            return None;
        }
        let stands = |word: u64| {
            let place = (at.sp as *const u64).wrapping_add(usize::from(word as u16));
            // SAFETY: the check runs outwards and stops at the first change, so this is a word that
            // a walk would read next, in this thread's stack.
            word >> DISTANCE_BITS == unsafe { place.read_volatile() }
        };
        for &[a, b, c, d] in groups {
            (stands(a) && stands(b) && stands(c) && stands(d)).then_some(())?;
        }
        let (id, next) = (entry.id, entry.next);
        (self.last, self.guess) = (link, next);
        arch::expect_reads::<4>(self.place(next).cast());
        Some(id)
    }

    /// The stack from `at`, if it is the one that came next the last time.
    #[inline(always)]
    pub(super) fn guess(&mut self, at: Position) -> Option<StackId> {
        let id = self.take(self.guess, at)?;
        self.right = self.right.wrapping_add(1);
        Some(id)
    }

    /// After a wrong guess: the stack from `at`, if it was kept and still stands.
    #[inline(always)]
    pub(super) fn find(&mut self, at: Position) -> Option<StackId> {
        if self.resting == 0 {
            return self.search(at);
        }
        self.resting -= 1;
        None
    }

    #[inline(never)]
    fn search(&mut self, at: Position) -> Option<StackId> {
        self.wrong += 1;
        if self.wrong == TRIAL && !self.passes_trial() {
            return None;
        }
        // SAFETY: `keep` mapped the log for this thread alone.
        let mut link = *unsafe { self.log?.as_ref() }.heads.get(head_of(at))?;
        let (last, tried) = (self.last, self.guess);
        for _ in 0..MOST_TRIES {
            let older = self.entry(link)?.0.older;
            if let Some(id) = (link != tried).then(|| self.take(link, at)).flatten() {
                self.join(last, link);
                return Some(id);
            }
            link = older;
        }
        None
    }

    #[cold]
    fn passes_trial(&mut self) -> bool {
        let passes = self.right >= self.wrong;
        (self.right, self.wrong) = (0, 0);
        if passes {
            self.next_rest = FIRST_REST;
        } else {
            (self.last, self.guess, self.resting) = (0, 0, self.next_rest);
            self.next_rest = (self.next_rest * 2).min(LONGEST_REST);
        }
        passes
    }

    /// Notes that the thread has come from one entry to another.
    fn join(&mut self, from: Link, to: Link) {
        if let Some((entry, _)) = self.entry(from) {
            entry.next = to;
        }
        if from == to {
            self.guess = to;
        }
    }

    #[inline(always)]
    pub(super) fn is_resting(&self) -> bool {
        self.resting != 0
    }

    /// Keeps the stack whose innermost frame is `frame`. `evidence` runs inwards.
    #[inline(never)]
    pub(super) fn keep(&mut self, frame: &Known, evidence: &[Evidence]) -> Option<()> {
        if self.log.is_none() {
            self.log = os::map(size_of::<Log>()).map(NonNull::cast);
            self.resting = if self.log.is_none() { WARM_UP } else { 0 };
        }
        // SAFETY: it was mapped for this thread alone, and zero is a valid log.
        let log = unsafe { self.log.filter(|_| evidence.len() <= MOST_WORDS)?.as_mut() };
        if self.end > Link::MAX / 2 {
            (log.heads, self.floor, self.end, self.last, self.guess) = ([0; HEADS], 0, 0, 0, 0);
        }
        let (link, groups) = (self.end.max(self.floor + 1), evidence.len().div_ceil(GROUP));
        let end = link + ENTRY_WORDS + (groups * GROUP) as u32;
        (self.floor, self.end) = (self.floor.max(end.saturating_sub(LOG_WORDS)), end);

        let words = log.words.get_mut((link % LOG_WORDS) as usize..)?;
        let (header, words) = words.split_at_mut_checked(ENTRY_WORDS as usize)?;
        let (words, filling) =
            words.get_mut(..groups * GROUP)?.split_at_mut_checked(evidence.len())?;
        let mut spill = 0;
        for (word, Evidence { address, value }) in words.iter_mut().zip(evidence.iter().rev()) {
            let distance = address.wrapping_sub(frame.at.sp).rotate_right(3);
            spill |= distance >> DISTANCE_BITS | value >> (64 - DISTANCE_BITS);
            *word = value << DISTANCE_BITS | distance;
        }
        words.last().inspect(|&&last| filling.fill(last));
        let (Known { at, id, needs_fp, .. }, groups) = (*frame, groups as u16);
        let head = log.heads.get_mut(head_of(at)).filter(|_| spill == 0)?;
        let (older, inner, children) = (core::mem::replace(head, link), [Pc(0); 2], [id; 2]);
        let entry = Entry { at, id, groups, needs_fp, older, next: link, inner, children };
        // SAFETY: those are as many words as an entry has, and are aligned as it is.
        unsafe { header.as_mut_ptr().cast::<Entry>().write(entry) };
        self.join(self.last, link);
        (self.last, self.guess) = (link, link);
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
