//! dripline's reporter: collects a program's events, keeps them as a capture, and renders reports.
//!
//! The data goes one way: `collect` → `ledger` → `capture` (with `symbols`) → `analyse` → `render`.
//!
//! ```no_run
//! use dripline_reporter::{Capture, Format, Report, Style};
//!
//! let captures = [Capture::read("server.drip".as_ref())?];
//! let report = Report::new(&captures, 3);
//! Format::Json.render(&report, &Style::default(), &mut std::io::stdout())?;
//! # anyhow::Ok(())
//! ```

mod analyse;
mod attach;
mod baseline;
mod capture;
mod causal;
mod cli;
mod collect;
mod control;
mod cores;
mod gate;
mod huge;
mod input;
mod keep;
mod launch;
mod ledger;
mod output;
mod perf;
mod progress;
mod render;
mod repository;
mod resident;
mod room;
mod running;
mod scan;
mod serve;
mod suppress;
mod symbols;
mod text;

pub use analyse::Report;
pub use capture::Capture;
pub use cli::main;
pub use render::{Format, Style, Weight};

/// The settings of every property test: the same cases each time.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(2), failure_persistence: None, cases, ..Config::default() }
}
