//! Lets root act as the user whose folder it works in, so that no link there leads it further than
//! that user could go, and what it makes is theirs.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;

use rustix::process::{Gid, Uid, getegid, geteuid};
use rustix::thread::{set_thread_res_gid, set_thread_res_uid};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct User {
    pub(crate) uid: u32,
    pub(crate) gid: u32,
}

impl User {
    pub(crate) fn own() -> Self {
        Self { uid: geteuid().as_raw(), gid: getegid().as_raw() }
    }

    pub(crate) fn owner_of(file: &Metadata) -> Self {
        Self { uid: file.uid(), gid: file.gid() }
    }

    /// Runs `job` with these effective ids, in this thread alone. Any user but root stays as it is.
    pub(crate) fn act<T>(self, job: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        let own = Self::own();
        if own == self || own.uid != 0 {
            return job();
        }
        set_thread_res_gid(None, Gid::from_raw(self.gid), None)?;
        let is_user = set_thread_res_uid(None, Uid::from_raw(self.uid), None);
        let result = is_user.map_err(io::Error::from).and_then(|()| job());
        set_thread_res_uid(None, Uid::from_raw(own.uid), None)?;
        set_thread_res_gid(None, Gid::from_raw(own.gid), None)?;
        result
    }
}
