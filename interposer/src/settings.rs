//! What the environment asked of this image when it began. A forked child keeps it.

use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;

use findshlibs::{SharedLibrary, TargetSharedLibrary};
use wire::folder::{
    COLLECT_GARBAGE, ENFORCE_LIMITS, FREE_STACKS, HOOKS, LIMIT, NO_CRASH_HANDLER, NO_DEVICES,
    NO_MANAGED_FRAMES, NO_TENSORS, ONLY, OUTPUT, PAUSED, SAMPLE, SKIP, SPOOL_LIMIT, TENSORS_ONLY,
};
use wire::{Bytes, Choice};

use crate::environment::{Environment, value_in};
use crate::launch::changes;
use crate::path::Path;
use crate::stack::modules;
use crate::{attach, os, private};

const CLOCK: &str = "DRIPLINE_CLOCK";
/// How many variables [`Settings::inherited`] gives.
pub(crate) const INHERITED: usize = 15;

pub(crate) struct Settings {
    pub(crate) library: Path,
    pub(crate) output: Option<Path>,
    /// The variable's value as the host sees it, which may be relative.
    pub(crate) output_as_seen: Vec<u8>,
    pub(crate) wants_monotonic: bool,
    pub(crate) starts_paused: bool,
    pub(crate) wants_free_stacks: bool,
    pub(crate) collects_garbage: bool,
    pub(crate) tracks_heap: bool,
    pub(crate) hooks_tensors: bool,
    pub(crate) hooks_devices: bool,
    pub(crate) walks_managed: bool,
    pub(crate) handles_crashes: bool,
    pub(crate) hooks: Option<Path>,
    pub(crate) limits: Option<Vec<u8>>,
    pub(crate) enforces_limits: bool,
    spool_limit: Option<Vec<u8>>,
    sample: Option<Vec<u8>>,
    only: Option<Vec<u8>>,
    skip: Option<Vec<u8>>,
}

/// The first call must be dripline's own work. `None` if memory ran out.
pub(crate) fn get() -> Option<&'static Settings> {
    static SETTINGS: OnceLock<Option<Settings>> = OnceLock::new();
    SETTINGS.get_or_init(read).as_ref()
}

fn read() -> Option<Settings> {
    let current = Environment::current();
    // The loader or a `.preinit_array` function allocates before libc has set `environ`.
    let initial =
        (current.address() == 0).then(|| os::read_file(c"/proc/self/environ", usize::MAX));
    let initial = initial.flatten().unwrap_or_default();
    // The variables of a process that was started without the library are not meant for it.
    let is_preloaded = !attach::is_attached_copy();
    let entries =
        || current.entries().chain(initial.split(|&byte| byte == 0)).filter(|_| is_preloaded);
    let value = |name| entries().filter_map(|entry| value_in(entry, name)).last();
    let copy = |name| private::concat(&[value(name)?]);

    let mut library = None;
    TargetSharedLibrary::each(|each| {
        if modules::is_dripline(each) {
            library = Path::absolute(each.name().as_bytes());
        }
    });
    // SAFETY: `getauxval` has no precondition.
    let is_secure = unsafe { libc::getauxval(libc::AT_SECURE) } != 0;
    let seen = entries().find_map(|entry| value_in(changes::original_in(entry)?, OUTPUT));
    Some(Settings {
        library: library?,
        output: value(OUTPUT)
            .filter(|path| !path.is_empty() && !is_secure)
            .and_then(Path::absolute),
        output_as_seen: private::concat(&[seen.or(value(OUTPUT)).unwrap_or_default()])?,
        wants_monotonic: value(CLOCK) == Some(b"monotonic"),
        starts_paused: value(PAUSED).is_some_and(is_yes),
        wants_free_stacks: value(FREE_STACKS).is_some_and(is_yes),
        collects_garbage: value(COLLECT_GARBAGE).is_some_and(is_yes),
        tracks_heap: !value(TENSORS_ONLY).is_some_and(is_yes),
        hooks_tensors: is_preloaded && !value(NO_TENSORS).is_some_and(is_yes),
        hooks: value(HOOKS).filter(|path| !path.is_empty() && !is_secure).and_then(Path::absolute),
        hooks_devices: is_preloaded && !value(NO_DEVICES).is_some_and(is_yes),
        walks_managed: !value(NO_MANAGED_FRAMES).is_some_and(is_yes),
        handles_crashes: !value(NO_CRASH_HANDLER).is_some_and(is_yes),
        limits: copy(LIMIT).filter(|limits| !limits.is_empty()),
        enforces_limits: value(ENFORCE_LIMITS).is_some_and(is_yes),
        spool_limit: copy(SPOOL_LIMIT).filter(|limit| !limit.is_empty()),
        sample: copy(SAMPLE).filter(|interval| !interval.is_empty()),
        only: copy(ONLY),
        skip: copy(SKIP),
    })
}

/// The words for it are those that the command takes.
fn is_yes(value: &[u8]) -> bool {
    ["1", "y", "yes", "t", "true", "on"]
        .iter()
        .any(|yes| value.eq_ignore_ascii_case(yes.as_bytes()))
}

impl Settings {
    /// The limit that was asked for, or the text that is no size.
    pub(crate) fn spool_limit(&self) -> Option<Result<Bytes, &[u8]>> {
        let text = self.spool_limit.as_deref()?;
        Some(str::from_utf8(text).ok().and_then(Bytes::parse).ok_or(text))
    }

    /// The same for the interval of a sample. With 0, every block is recorded.
    pub(crate) fn sample(&self) -> Option<Result<Bytes, &[u8]>> {
        let text = self.sample.as_deref()?;
        match str::from_utf8(text).ok().and_then(Bytes::parse) {
            Some(Bytes(0)) => None,
            interval => Some(interval.filter(|&it| wire::sample::is_interval(it)).ok_or(text)),
        }
    }

    pub(crate) fn choice(&self) -> Choice<'_> {
        Choice {
            only: self.only.as_deref().unwrap_or_default(),
            skip: self.skip.as_deref().unwrap_or_default(),
        }
    }

    /// The variables besides the folder's that a child must have too.
    pub(crate) fn inherited(&self) -> [(&'static str, Option<&[u8]>); INHERITED] {
        [
            (SPOOL_LIMIT, self.spool_limit.as_deref()),
            (SAMPLE, self.sample.as_deref()),
            (ONLY, self.only.as_deref()),
            (SKIP, self.skip.as_deref()),
            (PAUSED, self.starts_paused.then_some(b"1")),
            (FREE_STACKS, self.wants_free_stacks.then_some(b"1")),
            (COLLECT_GARBAGE, self.collects_garbage.then_some(b"1")),
            (TENSORS_ONLY, (!self.tracks_heap).then_some(b"1")),
            (NO_TENSORS, (!self.hooks_tensors).then_some(b"1")),
            (NO_DEVICES, (!self.hooks_devices).then_some(b"1")),
            (NO_MANAGED_FRAMES, (!self.walks_managed).then_some(b"1")),
            (NO_CRASH_HANDLER, (!self.handles_crashes).then_some(b"1")),
            (LIMIT, self.limits.as_deref()),
            (ENFORCE_LIMITS, self.enforces_limits.then_some(b"1")),
            (HOOKS, self.hooks.as_ref().map(Path::as_bytes)),
        ]
    }
}
