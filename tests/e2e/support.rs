//! Builds test programs in a scratch folder, and runs them with and without dripline.

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::{LazyLock, Once, mpsc};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::Value;
use tempfile::TempDir;

use crate::json::Report;

pub const DRIPLINE: &str = env!("CARGO_BIN_EXE_dripline");
/// Only a hang takes this long.
const PATIENCE: Duration = Duration::from_secs(300);

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path)
}

pub fn program(name: &str) -> String {
    repository("tests/programs").join(name).to_str().unwrap().into()
}

/// The number of the line that ends in `// @mark`, or in Python in `# @mark`.
pub fn line(source: &str, mark: &str) -> u32 {
    let text = fs::read_to_string(program(source)).unwrap();
    let end = format!("{} @{mark}", if source.ends_with(".py") { "#" } else { "//" });
    text.lines().position(|line| line.ends_with(&end)).unwrap() as u32 + 1
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

/// A file that `scripts/need` has found on the system, or unpacked.
pub fn needed(path: &str) -> String {
    let roots = ["/".into(), PathBuf::from(env::var_os("TOOLS").unwrap_or_default())];
    let found = roots.iter().map(|root| root.join(path)).find(|path| path.exists());
    found
        .unwrap_or_else(|| panic!("this test needs /{path}; `make test` fetches it"))
        .to_str()
        .unwrap()
        .into()
}

/// Whether a test that `needs` a right, which `probe` tries, can run. In CI it must.
pub fn can_run(needs: &str, probe: &str) -> bool {
    let can = Command::new("sh").args(["-c", probe]).finish().status.success();
    if !can {
        let message = format!("{} cannot run: it needs {needs}", thread::current().name().unwrap());
        assert!(env::var_os("CI").is_none(), "{message}");
        // Past the harness, which hides what a passing test prints.
        io::stderr().write_all((message + "\n").as_bytes()).unwrap();
    }
    can
}

pub fn is_root() -> bool {
    can_run("root", "test $(id -u) = 0")
}

/// Runs what follows as an unprivileged user.
pub const AS_NOBODY: &str = "setpriv --reuid 65534 --regid 65534 --clear-groups";

/// Runs what follows as the first process of a container.
pub const CONTAINER: &str = "unshare --map-root-user --pid --fork --mount-proc";

pub fn has_containers() -> bool {
    can_run("user namespaces", &format!("{CONTAINER} true"))
}

/// Waits until `holds`. Only a hang fails.
#[track_caller]
pub fn until(mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "it never happened");
        thread::sleep(Duration::from_millis(10));
    }
}

/// Reads a line that a running child prints, and no more. Only a hang fails.
#[track_caller]
pub fn read_line(from: &mut Option<impl Read + AsFd>) -> String {
    let (pipe, mut line) = (from.as_mut().unwrap(), String::new());
    let ready = poll(&mut [PollFd::new(pipe, PollFlags::IN)], Some(&PATIENCE.try_into().unwrap()));
    assert_eq!(ready, Ok(1), "it hangs");
    BufReader::with_capacity(1, pipe).read_line(&mut line).unwrap();
    line
}

pub trait Run {
    /// Starts it in a process group of its own, with its output piped.
    fn start(&mut self) -> Child;

    fn finish(&mut self) -> Output {
        finish(self.start())
    }

    /// Runs it, and asserts that it succeeds.
    #[track_caller]
    fn succeed(&mut self) -> Output {
        let output = self.finish();
        assert!(output.status.success(), "{}\n{}", output.status, text(&output.stderr));
        output
    }

    /// Asserts that it fails with `status` and one line that has all of `words`.
    #[track_caller]
    fn fail(&mut self, status: i32, words: &[&str]) {
        let output = self.finish();
        let message = text(&output.stderr);
        assert_eq!((output.status.code(), message.lines().count()), (Some(status), 1), "{message}");
        assert!(
            words.iter().all(|word| message.contains(word)),
            "{message:?} lacks one of {words:?}"
        );
        assert_eq!(text(&output.stdout), "");
    }
}

impl Run for Command {
    fn start(&mut self) -> Child {
        keep_ignored_signals_from_children();
        let child = self.process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        child.unwrap_or_else(|error| panic!("this test needs {:?}: {error}", self.get_program()))
    }
}

/// A background job and `nohup` start the tests with signals ignored, which a child would inherit. It does
/// not inherit a handler that does nothing.
fn keep_ignored_signals_from_children() {
    extern "C" fn nothing(_: libc::c_int) {}
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT] {
            // SAFETY: a handler that does nothing is safe at any moment, and the other is the old one.
            unsafe {
                let old = libc::signal(signal, nothing as *const () as libc::sighandler_t);
                if old != libc::SIG_IGN {
                    libc::signal(signal, old);
                }
            }
        }
    });
}

/// Waits for a child of [`Run::start`], and ends its group if it hangs.
pub fn finish(child: Child) -> Output {
    let (group, (sender, receiver)) = (Pid::from_child(&child), mpsc::channel());
    thread::spawn(move || sender.send(child.wait_with_output().unwrap()));
    receiver.recv_timeout(PATIENCE).unwrap_or_else(|_| {
        kill_process_group(group, Signal::KILL).unwrap();
        panic!("it hangs");
    })
}

/// The modules whose tests read all of libc's debug file.
const WITH_LIBCS_LINES: [&str; 8] =
    ["captures", "config", "formats", "memcheck", "stacks", "suppressions", "symbols", "text"];

/// The debug folder of the others.
static BRIEF_LIBC: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("brief-libc");
    Command::new(repository("scripts/brief-libc")).arg(&folder).succeed();
    folder
});

/// A scratch folder, in which every command runs.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The files in `folder` whose names end in `suffix`.
    pub fn files(&self, folder: &str, suffix: &str) -> Vec<PathBuf> {
        let all = fs::read_dir(self.path(folder)).unwrap().map(|entry| entry.unwrap().path());
        all.filter(|path| path.to_str().unwrap().ends_with(suffix)).collect()
    }

    /// A command that the user's own settings do not reach.
    pub fn command(&self, words: &[impl AsRef<OsStr>]) -> Command {
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).current_dir(self.0.path()).stdin(Stdio::null());
        for (name, _) in env::vars_os() {
            if ["DRIPLINE_", "DEBUGINFOD_", "CLICOLOR", "NO_COLOR"]
                .iter()
                .any(|start| name.to_string_lossy().starts_with(start))
            {
                command.env_remove(name);
            }
        }
        command.env("XDG_CACHE_HOME", self.path("cache"));
        let test = thread::current();
        let module = test.name().and_then(|name| name.split_once("::"));
        if module.is_some_and(|(module, _)| !WITH_LIBCS_LINES.contains(&module)) {
            command.env("DRIPLINE_DEBUG_DIR", &*BRIEF_LIBC);
        }
        command
    }

    /// Runs a line of shell, in which `$0` is dripline.
    pub fn shell(&self, line: &str) -> Command {
        self.command(&["sh", "-c", line, DRIPLINE])
    }

    pub fn dripline(&self, arguments: &[&str]) -> Command {
        self.command(&[&[DRIPLINE], arguments].concat())
    }

    /// Builds `source` as `output`: optimised, with lines and without frame pointers, unless
    /// `flags` say otherwise.
    pub fn build(&self, source: &str, output: &str, flags: &[&str]) {
        let compiler =
            if source.ends_with(".cc") { ["c++", "-std=c++17"] } else { ["cc", "-std=gnu11"] };
        let usual = [
            "-O2",
            "-g",
            "-fomit-frame-pointer",
            "-pthread",
            "-Wall",
            "-Wextra",
            "-Werror",
            "-Wl,--build-id",
        ];
        let mut command = self
            .command(&[&compiler[..], &usual, &[&program(source), "-o", output], flags].concat());
        command.arg("-ldl").arg("-I").arg(repository("interposer/include")).succeed();
    }

    pub fn build_library(&self, source: &str, output: &str, flags: &[&str]) {
        self.build(source, output, &[&["-shared", "-fPIC"], flags].concat());
    }

    /// `dripline run` with these arguments, which leaves its JSON for [`Self::report`].
    pub fn run(&self, arguments: &[&str]) -> Command {
        self.dripline(&[&["run", "--report", "json=report.json"], arguments].concat())
    }

    /// The same for a JVM, whose own sites would take seconds to write and to read.
    pub fn run_jvm(&self, arguments: &[&str]) -> Command {
        self.run(&[&["--no-runtime-sites"], arguments].concat())
    }

    pub fn report(&self) -> Report {
        Report::parse(&fs::read(self.path("report.json")).unwrap())
    }

    /// The report of a capture or a folder.
    #[track_caller]
    pub fn read(&self, capture: &str) -> Report {
        Report::parse(&self.dripline(&["report", capture, "--format", "json"]).succeed().stdout)
    }

    /// A line of shell in which `$BARE` is the variables for a bare preload that writes to `spool`.
    pub fn bare(&self, line: &str) -> Command {
        self.dripline(&["lib", "-o", "libdripline.so"]).succeed();
        let mut command = self.shell(line);
        command.env("BARE", "LD_PRELOAD=./libdripline.so DRIPLINE_OUTPUT=spool");
        command
    }

    #[track_caller]
    pub fn track(&self, arguments: &[&str]) -> Report {
        self.run(arguments).succeed();
        self.report()
    }

    /// Tracks `command` with `options`, and asserts that it prints what it prints alone.
    #[track_caller]
    pub fn track_unchanged(&self, options: &[&str], command: &[&str]) -> Report {
        let alone = self.command(command).succeed();
        let tracked = self.run(&[options, &["--"], command].concat()).succeed();
        assert_eq!(text(&tracked.stdout), text(&alone.stdout));
        self.report()
    }
}

#[track_caller]
pub fn json_of(scratch: &Scratch, arguments: &[&str]) -> Value {
    let output = scratch.dripline(&[arguments, &["--format", "json"]].concat()).succeed();
    serde_json::from_slice(&output.stdout).unwrap()
}

#[track_caller]
pub fn text_of(scratch: &Scratch, arguments: &[&str]) -> String {
    text(&scratch.dripline(arguments).succeed().stdout)
}

/// A scratch folder with `source` built as `./test`.
pub fn built(source: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.build(source, "test", &[]);
    scratch
}
