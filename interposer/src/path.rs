//! Paths in the library's own memory.

use core::ffi::CStr;

use crate::private;

/// A path that ends in a NUL.
pub(crate) struct Path(Vec<u8>);

impl Path {
    pub(crate) fn new(parts: &[&[u8]]) -> Option<Self> {
        Some(Self(private::concat(&[&private::concat(parts)?, b"\0"])?))
    }

    /// `path`, such that it still holds when the host has changed its folder. It may set `errno`.
    pub(crate) fn absolute(path: &[u8]) -> Option<Self> {
        if path.starts_with(b"/") {
            return Self::new(&[path]);
        }
        let mut buffer = private::concat(&[&[0; libc::PATH_MAX as usize]])?;
        // SAFETY: the kernel writes no more than the buffer holds.
        unsafe { libc::syscall(libc::SYS_getcwd, buffer.as_mut_ptr(), buffer.len()) };
        let folder = CStr::from_bytes_until_nul(&buffer).ok()?.to_bytes();
        Self::new(&[folder, b"/", path]).filter(|_| folder.starts_with(b"/"))
    }

    /// The file in this folder.
    pub(crate) fn join(&self, name: &str, suffix: &str) -> Option<Self> {
        Self::new(&[self.as_bytes(), b"/", name.as_bytes(), suffix.as_bytes()])
    }

    pub(crate) fn as_c_str(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.0).unwrap_or_default()
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        self.as_c_str().to_bytes()
    }
}
