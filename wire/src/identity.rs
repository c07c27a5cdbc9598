//! Which address space a channel belongs to, as its control block says it.

use crate::Ticks;

/// Which address space a channel belongs to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Identity {
    /// The process id, in its own namespace.
    pub pid: u32,
    /// Its parent's.
    pub parent_pid: u32,
    /// The inode of that namespace, or 0.
    pub pid_namespace: u64,
    /// The kernel's time of the process's start, or 0. Pids and namespaces' inodes are reused.
    pub start_time: u64,
    /// When tracking began.
    pub born: Ticks,
    /// For a copy made by `fork`: the `born` of the original, and the serial of its
    /// [`Record::Fork`](crate::Record::Fork), which is 0 if it wrote none.
    pub forked_from: Option<(Ticks, u64)>,
    /// Whether its earlier events went to a collector that has gone.
    pub is_resumed: bool,
    /// Whether the user left it out. It still tells of the programs that it starts.
    pub is_left_out: bool,
    /// Whether the user named it for that, and so wants nobody to wait for it.
    pub is_skipped: bool,
    /// Whether its file stays locked for as long as the address space lives.
    pub holds_lock: bool,
    /// Whether `dripline attach` began it, so that its older blocks are unknown.
    pub is_attached: bool,
}

impl Identity {
    pub(crate) const WORDS: usize = 8;

    pub(crate) fn encode(self) -> [u64; Self::WORDS] {
        let (fork_parent, fork_serial) = self.forked_from.unwrap_or_default();
        [
            self.pid.into(),
            self.parent_pid.into(),
            self.pid_namespace,
            self.start_time,
            self.born.0,
            fork_parent.0,
            fork_serial,
            u64::from(self.is_resumed)
                | u64::from(self.is_left_out) << 1
                | u64::from(self.holds_lock) << 2
                | u64::from(self.is_skipped) << 3
                | u64::from(self.is_attached) << 4,
        ]
    }

    pub(crate) fn decode(words: [u64; Self::WORDS]) -> Option<Self> {
        let [pid, parent_pid, pid_namespace, start_time, born, fork_parent, fork_serial, flags] =
            words;
        Some(Self {
            pid: pid.try_into().ok()?,
            parent_pid: parent_pid.try_into().ok()?,
            pid_namespace,
            start_time,
            born: Ticks(born),
            forked_from: (fork_parent != 0).then_some((Ticks(fork_parent), fork_serial)),
            is_resumed: flags & 1 != 0,
            is_left_out: flags & 2 != 0,
            holds_lock: flags & 4 != 0,
            is_skipped: flags & 8 != 0,
            is_attached: flags & 16 != 0,
        })
    }

    /// Whether it began with an `exec`, rather than as a copy or the sequel of another.
    pub fn is_exec(&self) -> bool {
        self.forked_from.is_none() && !self.is_resumed
    }

    /// The `start_time` in the text of `/proc/PID/stat`. `exec` does not change it.
    pub fn start_time_in(stat: &[u8]) -> Option<u64> {
        stat_field(stat, 22)?.parse().ok()
    }
}

/// A field of `/proc/PID/stat` from the third on, by its number in `proc_pid_stat(5)`.
pub fn stat_field(stat: &[u8], number: usize) -> Option<&str> {
    // The second is the command's name, in parentheses, and may hold anything.
    let rest = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
    rest.split_ascii_whitespace().nth(number.checked_sub(3)?)
}
