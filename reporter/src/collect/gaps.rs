//! All that makes a report incomplete, each with its cause and what to do about it.

use std::io;

use indexmap::{IndexMap, IndexSet};
use wire::garbage::{Occasion, Trouble};
use wire::{Bytes, Corrupt, Loss, Obstacle, Refusal};

use crate::capture::Capture;
use crate::{ledger, text};

/// Something that was not seen of one process.
#[derive(Clone)]
pub(super) enum Gap {
    Corrupt(Corrupt),
    Lost(Loss),
    /// It could not make its channel, for this `errno`.
    Refused(i32),
    /// It was run, and never reported in.
    Absent(Option<Obstacle>),
    ReadByAnother,
    OwnAllocator,
    UnseenFrees(u64),
    /// So many of this declared kind were made again while they lived.
    MadeTwice(String, u64),
    /// A hooks file declares this kind, and a tensor library has it too.
    SharedKind(&'static str),
    TooManyKinds,
    /// The collector has paused it, to stay within this much memory.
    OverBudget(Bytes),
    Told(wire::Gap, String),
    /// Garbage was not collected before that, for this reason if it was tried.
    Uncollected(Occasion, Option<Trouble>),
    Outlived,
    StillRunning,
}

const SPOOL_ADVICE: &str =
    "raise DRIPLINE_SPOOL_LIMIT, or keep `dripline collect` running beside a bare preload";

impl Gap {
    /// Whether it hides which programs the process started, and not only its blocks.
    pub(super) fn hides_children(&self) -> bool {
        matches!(
            self,
            Self::Corrupt(_)
                | Self::Lost(_)
                | Self::ReadByAnother
                | Self::Outlived
                | Self::StillRunning
        )
    }

    /// Whether the ledger lacks heap blocks or frees because of it, so that a scan would be wrong.
    pub(super) fn spoils_scan(&self) -> bool {
        match self {
            Self::Told(gap, _) => gap.hides_blocks(),
            Self::TooManyKinds
            | Self::MadeTwice(..)
            | Self::SharedKind(_)
            | Self::Uncollected(..) => false,
            _ => true,
        }
    }

    /// A sentence about the process, without its subject.
    pub(super) fn describe(&self) -> String {
        const LOST: &str = "so its later events are lost";
        match self {
            Self::Corrupt(Corrupt(found)) => format!("wrote over dripline's rings, or their file is damaged (they held {found}), {LOST}; look for a wild write"),
            Self::Lost(Loss::NoMemory) => format!("left dripline no memory, {LOST}; raise its limit"),
            Self::Lost(Loss::NoSpace) => format!("ran out of room for its rings, {LOST}; make room in the folder's file system (/dev/shm for `dripline run`), and check its limits on file size and address space"),
            Self::Lost(Loss::NoCollector) => format!("lost touch with the collector, {LOST}; run it again"),
            Self::Lost(Loss::SpoolFull) => format!("filled the spool, {LOST}; {SPOOL_ADVICE}"),
            Self::Refused(Refusal::SPOOL_FULL) => format!("was not tracked: the spool was full; {SPOOL_ADVICE}"),
            Self::Refused(errno) => {
                let cause = text::cause(&io::Error::from_raw_os_error(*errno));
                format!("was not tracked: it could not make its rings: {cause}; check its limits, and the room in the folder's file system (/dev/shm for `dripline run`)")
            }
            Self::Absent(obstacle) => format!("was not tracked: {}", absence(*obstacle)),
            Self::ReadByAnother => "gave its earlier events to another `dripline collect`; its blocks from before this one took over are missing, so look in that one's capture too".into(),
            Self::OwnAllocator => "has an allocator linked into its executable, which a preloaded library cannot hook; use a build with the system's, or link it as a shared library".into(),
            Self::UnseenFrees(count) => format!("freed at least {count} of its blocks through calls that dripline does not see, so others shown as allocated may be gone too; look for a library that calls the allocator directly"),
            Self::MadeTwice(resource, count) => format!("got a {resource} that it already had, {count} time(s), so others shown as alive may be gone too; declare every function that destroys one, and none that only finds or shares one"),
            Self::SharedKind(resource) => format!("has a tensor library, whose {resource}s are mixed with those of the hooks file; give the file's another name, or add --no-tensors"),
            Self::TooManyKinds => format!("declared more than {} kinds of resource, and the rest are not tracked; declare fewer", ledger::MAX_KINDS),
            Self::Told(wire::Gap::DeepBind, library) => format!("loaded {library} with RTLD_DEEPBIND, so that library's calls bypass dripline; load it without that flag"),
            Self::Told(wire::Gap::Namespace, library) => format!("loaded {library} with dlmopen, so that library's calls bypass dripline; load it with dlopen"),
            Self::Told(wire::Gap::BadSetting, value) => format!("had {value:?} in DRIPLINE_SPOOL_LIMIT, and used the default; give a size such as 512MiB"),
            Self::Told(wire::Gap::BadLimit, value) => format!("had {value:?} in DRIPLINE_LIMIT, and so had no limits; give at most {}, such as host=4GiB,device0=20GiB", wire::limits::MOST),
            Self::Told(wire::Gap::BadSample, value) => format!("had {value:?} in DRIPLINE_SAMPLE, and so had every block tracked; give a size of at most 1GiB, such as 512KiB"),
            Self::OverBudget(budget) => format!("was paused, since the collector came near its budget of {} MiB; raise --memory-budget, or use --sample with a larger size", budget.0 >> 20),
            Self::Told(wire::Gap::Unhooked, library) => format!("did not let dripline hook the entry points of {library}; allow it to call mprotect"),
            Self::Told(wire::Gap::Shadowed, library) => format!("loads {library} before libdripline.so, and so takes its blocks from there unseen; put libdripline.so first in LD_PRELOAD"),
            Self::Uncollected(occasion, trouble) => {
                let moment = if *occasion == Occasion::End { "its end" } else { "a snapshot" };
                let cause = trouble.map_or("it crashed, was killed or left by _exit, or its JVM is no HotSpot; let it end normally", Trouble::describe);
                format!("did not collect its garbage before {moment}, so what dead objects held is shown as allocated: {cause}, or leave out --collect-garbage")
            }
            Self::Outlived => "outlived the command, and is shown as it stood then; give it time with --wait, or leave it out with --skip or DRIPLINE_SKIP".into(),
            Self::StillRunning => "was still running, and is shown as it stood then; collect it, or report its spool, until it has ended".into(),
        }
    }
}

fn absence(obstacle: Option<Obstacle>) -> &'static str {
    match obstacle {
        Some(Obstacle::Static) => {
            "it is statically linked; use a dynamically linked build, or leave it out with --skip or DRIPLINE_SKIP"
        }
        Some(Obstacle::Privileged) => {
            "it is setuid, setgid or has capabilities, so the loader ignores LD_PRELOAD; use a copy without them, or leave it out with --skip or DRIPLINE_SKIP"
        }
        Some(Obstacle::Musl) => {
            "it uses musl; use a build for glibc, or leave it out with --skip or DRIPLINE_SKIP"
        }
        Some(Obstacle::Foreign) => {
            "it is 32-bit, or for another processor; use an x86-64 build, or leave it out with --skip or DRIPLINE_SKIP"
        }
        Some(Obstacle::Sanitizer) => {
            "it has a sanitizer's runtime, which must be the first library; use a build without, or leave it out with --skip or DRIPLINE_SKIP"
        }
        Some(Obstacle::NoAccess) => {
            "it runs as another user or in another root, where dripline's files are out of reach; start dripline after that change"
        }
        Some(Obstacle::OwnSession) => {
            "it was given another DRIPLINE_OUTPUT; look for its report there, or leave it out with --skip or DRIPLINE_SKIP"
        }
        Some(Obstacle::Unwanted) | None => {
            "it never loaded the library; check that it is a dynamically linked x86-64 glibc program, and that no sandbox hides dripline's files"
        }
    }
}

/// The reasons of one capture. Processes of one name that have the same gap share a line.
#[derive(Clone, Default)]
pub(super) struct Reasons {
    /// The first pid, the count and the programs' paths, by name and sentence.
    of_processes: IndexMap<(String, String), (u32, u64, IndexSet<String>)>,
    others: IndexSet<String>,
}

impl Reasons {
    pub(super) fn add(&mut self, program: Option<&str>, pid: u32, gap: &Gap) {
        let name =
            program.map(text::file_name).filter(|name| !name.is_empty()).unwrap_or("a process");
        let entry = self.of_processes.entry((name.into(), gap.describe()));
        let (_, count, programs) = entry.or_insert((pid, 0, IndexSet::new()));
        *count += 1;
        programs.extend(program.map(String::from));
    }

    pub(super) fn add_other(&mut self, reason: String) {
        self.others.insert(reason);
    }

    pub(super) fn add_to(self, capture: &mut Capture) {
        for ((name, gap), (pid, count, programs)) in self.of_processes {
            let reason = match count {
                // libc keeps the pid of its shell to itself.
                _ if pid == 0 => format!("{name} {gap}"),
                1 => format!("{name} (pid {pid}) {gap}"),
                _ => format!("{name} (pid {pid}, and {} more) {gap}", count - 1),
            };
            capture.incomplete_programs.insert(reason.clone(), programs.into_iter().collect());
            capture.incomplete_reasons.push(reason);
        }
        capture.incomplete_reasons.extend(self.others);
    }
}
