//! How a process has itself scanned. Nothing here allocates, and a spool keeps none of it but the
//! [`Record::Scan`](crate::Record::Scan).
//!
//! One thread *asks*: it parks the others, writes that record, and obeys the collector's orders at
//! the [`Desk`] until it is dismissed. Each thread's [`Parked`] state lies in the host's own memory.

mod desk;
mod door;
mod summons;

pub use desk::{Desk, Facts, Order};
pub use door::Door;
pub use summons::{Census, Patience, SIGNAL, Summons, knock, summon};

/// Why a process asks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// For its verdicts: it is ending, or wants no later check.
    Last,
    /// It wants to know whether anything is lost, and goes on.
    Interim,
    /// The collector has [knocked](Door), and the process goes on.
    Dump,
}

/// How far the asking thread got with the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parking {
    /// All are parked.
    Done,
    /// It may not, or cannot, list them. The collector must.
    Left,
    /// This one did not stop.
    Stuck(u32),
    /// It is itself in the middle of a `realloc`, in a signal handler.
    Moving,
}

impl Parking {
    pub(crate) fn encode(self) -> u64 {
        match self {
            Self::Done => 0,
            Self::Left => 1,
            Self::Moving => 2,
            Self::Stuck(tid) => u64::from(tid) << 32 | 3,
        }
    }

    pub(crate) fn decode(word: u64) -> Self {
        match word as u32 {
            0 => Self::Done,
            1 => Self::Left,
            2 => Self::Moving,
            _ => Self::Stuck((word >> 32) as u32),
        }
    }
}

/// What a thread that stands still holds outside its stack.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Parked {
    /// The address of the one that parked before it, or 0.
    pub next: u64,
    /// Its process's birth, which shows that the memory being read is the right one.
    pub born: u64,
    /// 0 for the thread that asks.
    pub tid: u64,
    /// Its thread pointer.
    pub tp: u64,
    /// Its stack pointer.
    pub sp: u64,
    /// Where it stands if that is a system call, else 0.
    pub call: u64,
    /// How many bytes below `sp` may be in use.
    pub red_zone: u64,
    /// The general registers.
    pub registers: [u64; 16],
    /// The address and the size of each group of vector registers.
    pub vectors: [[u64; 2]; 4],
}

impl Parked {
    /// Its size in words.
    pub const WORDS: usize = size_of::<Self>() / 8;

    /// The one that these words of the host's memory hold.
    pub fn from_words(words: [u64; Self::WORDS]) -> Self {
        // SAFETY: it is that many words with no padding, and any bits are valid in each.
        unsafe { core::mem::transmute(words) }
    }
}

/// The files of `/proc/self` that a scan reads, in the order in which a host passes them.
pub const FILES: [&core::ffi::CStr; 5] = [c"task", c"mem", c"maps", c"smaps", c"pagemap"];

/// How the name of the socket ends that a host passes them to. It starts with the host's birth.
pub const SOCKET_SUFFIX: &str = ".socket";
