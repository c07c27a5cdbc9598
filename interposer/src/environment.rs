//! Reads environments. It avoids `getenv`, which a shell replaces with one that is not ready yet.

use core::ffi::{CStr, c_char};

unsafe extern "C" {
    static mut environ: *mut *const c_char;
}

/// An array of `NAME=value` strings that ends in a null pointer, or null for none.
#[derive(Clone, Copy)]
pub(crate) struct Environment(*mut *const c_char);

impl Environment {
    /// # Safety
    /// `address` is such an array, which outlives the result and all that is read from it.
    pub(crate) unsafe fn at(address: usize) -> Self {
        Self(address as *mut _)
    }

    /// The process's own. Like libc's functions, it relies on no other thread changing that.
    pub(crate) fn current() -> Self {
        // SAFETY: libc keeps it null or such an array.
        Self(unsafe { environ })
    }

    pub(crate) fn address(self) -> usize {
        self.0 as usize
    }

    pub(crate) fn entries<'a>(self) -> impl Iterator<Item = &'a [u8]> + Clone {
        // SAFETY: the array is read only up to the null that ends it, and holds C strings.
        unsafe {
            let entries = (0..if self.0.is_null() { 0 } else { usize::MAX })
                .map(move |index| *self.0.add(index));
            entries
                .take_while(|entry| !entry.is_null())
                .map(|entry| CStr::from_ptr(entry).to_bytes())
        }
    }

    /// A variable's value. Of several, the loader takes the last.
    pub(crate) fn get<'a>(self, name: &str) -> Option<&'a [u8]> {
        self.entries().filter_map(|entry| value_in(entry, name)).last()
    }

    /// Changes the process's own in place: `edit` gives each entry's replacement, or drops it.
    /// The array keeps its end, since programs look for the auxiliary vector there.
    ///
    /// # Safety
    /// No other thread runs, and each replacement is followed by a NUL and stays for good.
    pub(crate) unsafe fn edit_current(edit: impl Fn(&'static [u8]) -> Option<&'static [u8]>) {
        let current = Self::current();
        let count = current.entries().count();
        let mut first = count;
        // SAFETY: `first` never falls below `index`, and both lie within the array.
        unsafe {
            for index in (0..count).rev() {
                if let Some(entry) = edit(CStr::from_ptr(*current.0.add(index)).to_bytes()) {
                    first -= 1;
                    *current.0.add(first) = entry.as_ptr().cast();
                }
            }
            // Go reads the array from its old start, and passes over empty entries.
            (0..first).for_each(|index| *current.0.add(index) = c"".as_ptr());
            environ = current.0.add(first);
        }
    }
}

/// The value in `entry`, if it is that of `name`.
pub(crate) fn value_in<'a>(entry: &'a [u8], name: &str) -> Option<&'a [u8]> {
    entry.strip_prefix(name.as_bytes())?.strip_prefix(b"=")
}
