//! A running program that a test gives orders to, such as `service.c`.

use std::io::Write;
use std::process::{Child, Command, Output, Stdio};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::support::{Run, finish, read_line, text};

pub struct Service {
    child: Option<Child>,
    /// As the program printed it, on its first line.
    pub pid: String,
}

impl Service {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).start();
        let pid = read_line(&mut child.stdout).trim().to_owned();
        assert!(!pid.is_empty(), "{}", text(&finish(child).stderr));
        Self { child: Some(child), pid }
    }

    pub fn child(&mut self) -> &mut Child {
        self.child.as_mut().unwrap()
    }

    pub fn ask(&mut self, order: &str) -> String {
        writeln!(self.child().stdin.as_mut().unwrap(), "{order}").unwrap();
        read_line(&mut self.child().stdout).trim().into()
    }

    #[track_caller]
    pub fn order(&mut self, order: &str) {
        assert_eq!(self.ask(order), "done");
    }

    /// Closes its input, and asserts that it ends well.
    #[track_caller]
    pub fn end(mut self) -> Output {
        let output = finish(self.child.take().unwrap());
        assert!(output.status.success(), "{}\n{}", output.status, text(&output.stderr));
        output
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        if let Some(mut child) = self.child.take() {
            let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
            let _ = child.wait();
        }
    }
}
