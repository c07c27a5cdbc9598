//! `served.c`, for the tests that act while a program runs.

use std::io::Write;
use std::process::{Child, Command, Output, Stdio};

use crate::json::Process;
use crate::support::{Run, finish, line, read_line};

pub struct Server(pub Child);

impl Server {
    pub fn start(command: &mut Command) -> Self {
        Self(command.stdin(Stdio::piped()).start())
    }

    /// Has it make so many pairs and leave a block. Returns its resident KiB.
    #[track_caller]
    pub fn ask(&mut self, pairs: u64, bytes: u64) -> u64 {
        writeln!(self.0.stdin.as_ref().unwrap(), "{pairs} {bytes}").unwrap();
        read_line(&mut self.0.stdout).trim().parse().unwrap()
    }

    pub fn end(mut self) -> Output {
        drop(self.0.stdin.take());
        finish(self.0)
    }
}

/// The bytes that it has left on request.
pub fn left_by(process: &Process) -> u64 {
    let sites =
        process.sites.iter().filter(|site| site.frames[0].line == Some(line("served.c", "left")));
    sites.filter(|site| site.frames[0].function == "main").map(|site| site.bytes).sum()
}
