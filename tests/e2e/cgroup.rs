//! A memory cgroup whose figures a test sets. In a mount namespace of its own, files of both
//! versions stand in for each real hierarchy.

use std::fs::{self, File};
use std::io::Write;
use std::process::Command;

use crate::support::{DRIPLINE, Scratch};

pub struct Cgroup<'a>(&'a Scratch);

impl<'a> Cgroup<'a> {
    /// All are in MiB, and `used` includes `cache`.
    pub fn new(scratch: &'a Scratch, limit: u64, used: u64, cache: u64) -> Self {
        fs::create_dir(scratch.path("group")).unwrap();
        let stat = format!("inactive_file {0}\ntotal_inactive_file {0}\n", cache << 20);
        fs::write(scratch.path("group/memory.stat"), stat).unwrap();
        let cgroup = Self(scratch);
        cgroup.set(["max", "limit_in_bytes"], limit);
        cgroup.set_used(used);
        cgroup
    }

    /// It writes over the old figure, so that no reader finds none. That must have no more digits.
    pub fn set_used(&self, mebibytes: u64) {
        self.set(["current", "usage_in_bytes"], mebibytes);
    }

    fn set(&self, names: [&str; 2], mebibytes: u64) {
        for name in names {
            let path = self.0.path(&format!("group/memory.{name}"));
            let file = File::options().write(true).create(true).truncate(false).open(path);
            file.unwrap().write_all((mebibytes << 20).to_string().as_bytes()).unwrap();
        }
    }

    /// Runs a line of shell in it, in which `$0` is dripline.
    pub fn shell(&self, line: &str) -> Command {
        let script = format!(
            "for point in $(findmnt -nl -t cgroup,cgroup2 -o TARGET); do mount --bind group $point; done; {line}"
        );
        self.0.command(&["unshare", "--map-root-user", "--mount", "sh", "-c", &script, DRIPLINE])
    }
}
