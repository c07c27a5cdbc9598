//! The limit and the usage of a process's memory cgroup. See the kernel's
//! `admin-guide/cgroup-v2.rst` and `admin-guide/cgroup-v1/memory.rst`.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::target::{Folder, field};

/// Version 1 gives a number near 2⁶³ for no limit.
const NO_LIMIT: u64 = 1 << 62;

/// In bytes.
#[derive(Debug, PartialEq)]
pub(crate) struct Usage {
    pub(crate) path: String,
    pub(crate) limit: Option<u64>,
    /// What the kernel cannot reclaim, and what it can.
    pub(crate) used: u64,
    pub(crate) cache: u64,
}

/// The names in one version's files.
struct Version {
    limit: &'static str,
    usage: &'static str,
    /// Shared memory is on neither of the lists of files' pages.
    reclaimable: &'static [&'static str],
}

const V1: Version = Version {
    limit: "memory.limit_in_bytes",
    usage: "memory.usage_in_bytes",
    reclaimable: &["total_active_file ", "total_inactive_file "],
};
const V2: Version = Version {
    limit: "memory.max",
    usage: "memory.current",
    reclaimable: &["active_file ", "inactive_file ", "slab_reclaimable "],
};

struct Mount {
    is_v1: bool,
    /// The cgroup that it shows, and where.
    root: PathBuf,
    point: PathBuf,
}

pub(super) fn read(process: &Folder) -> Option<Usage> {
    static MOUNTS: LazyLock<Vec<Mount>> = LazyLock::new(|| {
        mounts(&String::from_utf8_lossy(&fs::read("/proc/self/mountinfo").unwrap_or_default()))
    });
    tightest(&process.read("cgroup").ok()?, &MOUNTS)
}

/// Those in `proc_pid_mountinfo(5)` that may have the memory controller.
fn mounts(text: &str) -> Vec<Mount> {
    let has_memory = |options: &str| options.split(',').any(|option| option == "memory");
    let path = |text: &str| PathBuf::from(text.replace(r"\040", " ").replace(r"\134", r"\"));
    let mount = |line: &str| {
        let (place, kind) = line.split_once(" - ")?;
        let is_v1 = match Vec::from_iter(kind.split(' '))[..] {
            ["cgroup", .., options] if has_memory(options) => true,
            ["cgroup2", ..] => false,
            _ => return None,
        };
        let mut paths = place.split(' ').skip(3).map(path);
        Some(Mount { is_v1, root: paths.next()?, point: paths.next()? })
    };
    text.lines().filter_map(mount).collect()
}

/// Of the cgroup that `membership` names and those above it, the one with the least room left, or
/// itself if none has a limit.
fn tightest(membership: &str, mounts: &[Mount]) -> Option<Usage> {
    let line = |is_wanted: fn(&str) -> bool| {
        let mut lines =
            membership.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
        lines.find(|(controllers, _)| controllers.split(',').any(is_wanted)).map(|(_, path)| path)
    };
    let v1 = line(|controller| controller == "memory");
    let (path, version) =
        (Path::new(v1.or(line(str::is_empty))?), if v1.is_some() { V1 } else { V2 });
    let mut mounts = mounts.iter().rev().filter(|mount| mount.is_v1 == v1.is_some());
    let (mount, below) =
        mounts.find_map(|mount| Some((mount, path.strip_prefix(&mount.root).ok()?)))?;
    // It lies outside this cgroup namespace.
    if below.starts_with("..") {
        return None;
    }
    let number = |text: &str| text.trim().parse::<u64>().ok();
    let text = |level: &Path, name| fs::read_to_string(mount.point.join(level).join(name)).ok();
    let usage = |level: &Path, limit: Option<u64>| {
        let (usage, stat) = (number(&text(level, version.usage)?)?, text(level, "memory.stat")?);
        let stated = |key| number(field(&stat, key)?);
        let cache = version.reclaimable.iter().filter_map(|key| stated(key));
        let cache = cache.fold(0, u64::saturating_add).min(usage);
        // Version 1 tells of the limits above its mount too.
        let above = stated("hierarchical_memory_limit ").filter(|&limit| limit < NO_LIMIT);
        let path = PathBuf::from_iter(mount.root.join(level).components());
        let limit = limit.into_iter().chain(above).min();
        Some(Usage { path: path.to_string_lossy().into(), limit, used: usage - cache, cache })
    };
    let limited = below.ancestors().filter_map(|level| {
        let limit = number(&text(level, version.limit)?).filter(|&limit| limit < NO_LIMIT)?;
        usage(level, Some(limit))
    });
    let room = |usage: &Usage| usage.limit.map(|limit| limit.saturating_sub(usage.used));
    // Version 2 has no files of memory below the last cgroup that has the controller.
    limited.min_by_key(room).or_else(|| below.ancestors().find_map(|level| usage(level, None)))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A mount of `root` with these cgroups, each with its limit, usage and `memory.stat`.
    fn read(
        version: Version,
        root: &str,
        groups: &[(&str, &str, u64, &str)],
        of: &str,
    ) -> Option<Usage> {
        let folder = tempfile::Builder::new().prefix("a b").tempdir().unwrap();
        for (path, limit, usage, stat) in groups {
            let group = folder.path().join(path);
            fs::create_dir_all(&group).unwrap();
            fs::write(group.join(version.limit), format!("{limit}\n")).unwrap();
            fs::write(group.join(version.usage), format!("{usage}\n")).unwrap();
            fs::write(group.join("memory.stat"), stat).unwrap();
        }
        let point = folder.path().to_str().unwrap().replace(' ', r"\040");
        let kind = if version.limit == V1.limit {
            "cgroup cgroup rw,cpu,memory"
        } else {
            "cgroup2 none rw"
        };
        let text = format!(
            "1 0 8:1 / / rw - ext4 /dev/a rw\n2 1 0:9 {root} {point} rw shared:4 - {kind}\n\
             3 1 0:8 / /none rw - cgroup cgroup rw,pids\n"
        );
        tightest(of, &mounts(&text))
    }

    fn usage(path: &str, limit: Option<u64>, used: u64, cache: u64) -> Option<Usage> {
        Some(Usage { path: path.into(), limit, used, cache })
    }

    #[test]
    fn the_ancestor_with_the_least_room_counts_and_its_cache_does_not() {
        let stat = "anon 1\nfile 900\nshmem 200\ninactive_file 400\nactive_file 300\nslab_reclaimable 50\n";
        let mut groups =
            [("a", "9000", 9000, stat), ("a/b:c", "max", 10, ""), ("a/b:c/d", "1000", 999, stat)];
        let of = "0::/a/b:c/d/leaf\n";
        assert_eq!(read(V2, "/", &groups, of), usage("/a", Some(9000), 8250, 750));
        groups[0].1 = "9100";
        assert_eq!(read(V2, "/", &groups, of), usage("/a/b:c/d", Some(1000), 249, 750));
        assert_eq!(read(V2, "/", &groups[1..2], of), usage("/a/b:c", None, 10, 0));
        assert_eq!(read(V2, "/", &[("", "5", 1, "")], "0::/../other\n"), None);
        assert_eq!(read(V2, "/", &[], "0::/\n"), None);
    }

    #[test]
    fn version_1_wins_in_a_mixed_system_and_tells_of_limits_that_are_out_of_sight() {
        let (none, of) = ("9223372036854771712", "5:pids:/\n4:cpu,memory:/docker/x\n0::/\n");
        let stat = |limit| {
            format!(
                "inactive_file 1\nhierarchical_memory_limit {limit}\ntotal_inactive_file 30\ntotal_active_file 20\n"
            )
        };
        let found = read(V1, "/docker/x", &[("", none, 80, &stat("500"))], of);
        assert_eq!(found, usage("/docker/x", Some(500), 30, 50));
        let found = read(V1, "/", &[("docker/x", none, 40, &stat(none))], of);
        assert_eq!(found, usage("/docker/x", None, 0, 40));
        assert_eq!(read(V1, "/docker/y", &[("", "500", 80, "")], of), None);
    }
}
