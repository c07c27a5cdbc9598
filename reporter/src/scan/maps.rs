//! A process's mappings, as `proc_pid_maps(5)` lists them.

use std::ops::Range;

#[derive(Debug, PartialEq)]
pub(crate) struct Area {
    pub(crate) range: Range<u64>,
    pub(crate) is_readable: bool,
    pub(crate) is_writable: bool,
    pub(crate) is_shared: bool,
    pub(crate) offset: u64,
    /// 0 if no file is behind it.
    pub(crate) inode: u64,
    pub(crate) name: String,
}

impl Area {
    /// `None` for any other line of `smaps`.
    pub(crate) fn parse(line: &str) -> Option<Self> {
        let mut fields = line.splitn(6, ' ');
        let hex = |text| u64::from_str_radix(text, 16).ok();
        let (start, end) = fields.next()?.split_once('-')?;
        let &[read, write, _, sharing] = fields.next()?.as_bytes() else { return None };
        Some(Self {
            range: hex(start)?..hex(end)?,
            is_readable: read == b'r',
            is_writable: write == b'w',
            is_shared: sharing == b's',
            offset: hex(fields.next()?)?,
            inode: fields.nth(1)?.parse().ok()?,
            name: fields.next().unwrap_or_default().trim_start().into(),
        })
    }

    /// Whether it can hold a pointer that the process wrote, and can be read with no side effect.
    pub(super) fn may_hold_pointers(&self) -> bool {
        let is_device = self.name.strip_prefix("/dev/").is_some_and(|name| {
            !["zero", "shm/", "hugepages/"].iter().any(|memory| name.starts_with(memory))
        });
        self.is_readable && (self.is_writable || !self.is_shared) && !is_device
    }

    /// Whether it is plain memory: no file's, and neither the break's nor the first stack.
    pub(crate) fn is_plain(&self) -> bool {
        let is_anonymous = self.name.is_empty() || self.name.starts_with("[anon:");
        is_anonymous && self.is_readable && self.is_writable
    }
}

/// In the order of their addresses.
pub(super) struct Maps(pub(super) Vec<Area>);

impl Maps {
    pub(super) fn at(&self, address: u64) -> Option<&Area> {
        self.within(&(address..address.saturating_add(1))).next()
    }

    pub(super) fn within(&self, range: &Range<u64>) -> impl Iterator<Item = &Area> + use<'_> {
        let (first, end) =
            (self.0.partition_point(|area| area.range.end <= range.start), range.end);
        self.0[first..].iter().take_while(move |area| area.range.start < end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_devices_memory_and_driplines_own_are_never_read() {
        let holds =
            |rest: &str| Area::parse(&format!("1000-2000 {rest}")).unwrap().may_hold_pointers();
        assert!(holds("rw-p 00000000 00:00 0 "));
        assert!(holds("rw-s 00000000 00:01 77      /dev/zero (deleted)"));
        assert!(holds("r--p 00003000 fe:00 12      /srv/a b/lib.so"));
        assert!(!holds("rw-s 00000000 00:05 9       /dev/nvidia0"));
        assert!(!holds("-w-p 00000000 00:00 0 "));
        assert_eq!(Area::parse("Rss:                   4 kB"), None);
    }
}
