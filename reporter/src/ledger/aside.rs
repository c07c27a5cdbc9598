//! Keeps what is rare out of the path that each event takes.

/// Runs `job` in a function of its own. What it captures by value is copied only when it runs, so the
/// caller's stays in registers. An argument would be kept in memory on every path.
#[cold]
#[inline(never)]
pub(crate) fn aside<T>(job: impl FnOnce() -> T) -> T {
    job()
}
