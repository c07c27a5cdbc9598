//! Finds the collector's session. This runs once per image, as dripline's own work.

use core::ffi::CStr;
use std::sync::OnceLock;

use rustix::fs::{self, Mode, OFlags};
use wire::Session;

use crate::{os, private};

/// A session, and the folder that its channels go to.
pub(crate) struct Joined {
    pub(crate) session: Session<'static>,
    folder: Vec<u8>,
}

/// A path that ends in a NUL.
pub(crate) struct Path(Vec<u8>);

impl Path {
    pub(crate) fn new(parts: &[&[u8]]) -> Option<Self> {
        Some(Self(private::concat(&[&private::concat(parts)?, b"\0"])?))
    }

    pub(crate) fn as_c_str(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.0).unwrap_or_default()
    }
}

impl Joined {
    pub(crate) fn path(&self, name: &str, suffix: &str) -> Option<Path> {
        Path::new(&[&self.folder, b"/", name.as_bytes(), suffix.as_bytes()])
    }
}

/// The session that the environment named when this was first called. A forked child keeps it.
pub(crate) fn joined() -> Option<&'static Joined> {
    static JOINED: OnceLock<Option<Joined>> = OnceLock::new();
    JOINED.get_or_init(join).as_ref()
}

fn join() -> Option<Joined> {
    // SAFETY: `getauxval` has no precondition.
    if unsafe { libc::getauxval(libc::AT_SECURE) } != 0 {
        return None;
    }
    let folder = folder()?;
    let path = Path::new(&[&folder, b"/", Session::FILE.as_bytes()])?;
    let file = fs::open(path.as_c_str(), OFlags::RDWR | OFlags::CLOEXEC, Mode::empty()).ok()?;
    if fs::fstat(&file).ok()?.st_size < Session::WORDS as i64 * 8 {
        return None;
    }
    Some(Joined { session: Session::join(os::map_shared(&file, Session::WORDS).ok()?)?, folder })
}

/// The variable's value. It avoids `getenv`, which a shell replaces with one that is not ready yet.
fn folder() -> Option<Vec<u8>> {
    unsafe extern "C" {
        static environ: *const *const core::ffi::c_char;
    }
    let value = |entry: &[u8]| {
        private::concat(&[entry.strip_prefix(Session::VARIABLE.as_bytes())?.strip_prefix(b"=")?])
    };
    // SAFETY: the process is starting, and has one thread.
    let entries = unsafe { environ };
    if entries.is_null() {
        // The loader or a `.preinit_array` function allocates before libc has set `environ`.
        return os::read_file(c"/proc/self/environ", usize::MAX)?
            .split(|&byte| byte == 0)
            .find_map(value);
    }
    // SAFETY: `environ` is an array of C strings, read only up to the null that ends it.
    unsafe {
        let entries = (0..).map(|index| *entries.add(index)).take_while(|entry| !entry.is_null());
        entries.map(|entry| CStr::from_ptr(entry).to_bytes()).find_map(value)
    }
}
