//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{BoolishValueParser, OsStringValueParser, TypedValueParser};
use clap::{Args, Parser, ValueEnum, ValueHint};

use wire::{Bytes, folder};

use crate::render::{Format, Style};

const EXAMPLES: &str = "\
Examples:
  dripline run -- ./server --once             what the program left allocated, and where
  dripline run -o server.drip -- ./server     keep the run as a capture
  dripline report server.drip --format json   every site and frame, for a script

With the library alone:
  LD_PRELOAD=$(dripline lib) DRIPLINE_OUTPUT=spool ./server
  dripline report spool";

const RUN_EXAMPLES: &str = "\
Examples:
  dripline run -- ./server --once
  dripline run -o build.drip --only 'cc1*' -- make -j8
  dripline run --wait forever -- ./server --daemonize
  dripline run --top 3 --report json=leaks.json -- python3 job.py

Exit status: the command's own; 125 if dripline failed, 126 if the command cannot be run,
127 if it was not found, 2 for wrong usage.";

const COLLECT_EXAMPLES: &str = "\
Example:
  dripline collect /var/spool/dripline -o server.drip &
  LD_PRELOAD=$(dripline lib) DRIPLINE_OUTPUT=/var/spool/dripline ./server

It takes the spools out of DIR. Without -o, the capture is DIR/collected.drip.

Exit status: 0; 2 if DIR cannot be collected; 125 if an output cannot be written.";

const REPORT_EXAMPLES: &str = "\
Examples:
  dripline report server.drip --top 0 --full-stacks
  dripline report a.drip b.drip --format json -o both.json

Exit status: 0; 2 if a capture cannot be read; 125 if the output cannot be written.";

const COMPLETIONS_EXAMPLES: &str = "\
Example:
  dripline completions bash > ~/.local/share/bash-completion/completions/dripline";

/// Finds native memory leaks in programs that nobody rebuilt
#[derive(Parser)]
#[command(name = "dripline", version, after_help = EXAMPLES, max_term_width = 100)]
pub(super) enum Cli {
    /// Run a command, and report on stderr what it and its children left allocated
    #[command(after_help = RUN_EXAMPLES)]
    Run(Run),
    /// Collect for the programs that preload the library themselves, for runs of any length
    #[command(after_help = COLLECT_EXAMPLES)]
    Collect(Collect),
    /// Print the report of a capture, or of the folder that a bare preload wrote
    #[command(after_help = REPORT_EXAMPLES)]
    Report(Report),
    /// Print the path of libdripline.so
    Lib {
        /// Write a copy of the library instead
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Print a shell's completion script
    #[command(after_help = COMPLETIONS_EXAMPLES)]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
pub(super) struct Collecting {
    /// Keep the run as a capture, for `dripline report`
    #[arg(short, long, value_name = "CAPTURE")]
    pub(super) output: Option<PathBuf>,
    /// Also write the report to a file, as text or json (repeatable)
    #[arg(long, value_name = "FORMAT=FILE", env = "DRIPLINE_REPORT", value_parser = OsStringValueParser::new().try_map(report_file))]
    pub(super) report: Vec<(Format, PathBuf)>,
    #[command(flatten)]
    pub(super) shown: Shown,
    #[command(flatten)]
    pub(super) symbols: Symbols,
    /// At the end, wait this long for processes that still run, such as daemons, or `forever`
    #[arg(long, value_name = "TIME", env = "DRIPLINE_WAIT", default_value = "2s", value_parser = |text: &str| time(text, "forever"))]
    pub(super) wait: Time,
    /// Save the capture this often while the run goes on, or `never`
    #[arg(long, value_name = "TIME", env = "DRIPLINE_CHECKPOINT", default_value = "30s", value_parser = |text: &str| time(text, "never"))]
    pub(super) checkpoint: Time,
}

#[derive(Args)]
pub(super) struct Symbols {
    /// Look for separate debug files here before /usr/lib/debug (repeatable)
    #[arg(long, value_name = "DIR", env = "DRIPLINE_DEBUG_DIR", value_delimiter = ':', value_hint = ValueHint::DirPath)]
    pub(super) debug_dir: Vec<PathBuf>,
}

#[derive(Args)]
pub(super) struct Collect {
    /// The folder that their DRIPLINE_OUTPUT names
    #[arg(value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub(super) folder: PathBuf,
    /// End when the processes have, instead of at a signal
    #[arg(long)]
    pub(super) once: bool,
    #[command(flatten)]
    pub(super) collecting: Collecting,
}

#[derive(Args)]
pub(super) struct Run {
    #[command(flatten)]
    pub(super) collecting: Collecting,
    /// Track only programs of these names, with * and ? (repeatable, or separated by commas)
    #[arg(long, value_name = "NAME", env = folder::ONLY)]
    pub(super) only: Vec<String>,
    /// Leave out programs of these names
    #[arg(long, value_name = "NAME", env = folder::SKIP)]
    pub(super) skip: Vec<String>,
    /// The most events to hold while dripline stands still [default: 256MiB]
    #[arg(long, value_name = "SIZE", env = folder::SPOOL_LIMIT, value_parser = size)]
    pub(super) spool_limit: Option<Bytes>,
    /// The clock that orders threads; auto is the cycle counter if the kernel trusts it
    #[arg(long, env = "DRIPLINE_CLOCK", default_value = "auto", help_heading = "Diagnosis")]
    pub(super) clock: Clock,
    /// Compare every stack with libgcc's unwinder (slow)
    #[arg(long, env = "DRIPLINE_CHECK_STACKS", value_parser = BoolishValueParser::new(), help_heading = "Diagnosis")]
    pub(super) check_stacks: bool,
    /// The command and its arguments
    #[arg(value_name = "CMD", required = true, trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    pub(super) command: Vec<OsString>,
}

#[derive(Args)]
pub(super) struct Report {
    /// Files that `run -o` or `collect` wrote, or folders that DRIPLINE_OUTPUT named
    #[arg(value_name = "CAPTURE", required = true)]
    pub(super) captures: Vec<PathBuf>,
    /// What to show
    #[arg(long, default_value = "leaks")]
    pub(super) view: View,
    /// How to show it
    #[arg(long, default_value = "text")]
    pub(super) format: Format,
    /// Write to a file instead of stdout
    #[arg(short, long, value_name = "FILE")]
    pub(super) output: Option<PathBuf>,
    #[command(flatten)]
    pub(super) shown: Shown,
    #[command(flatten)]
    pub(super) symbols: Symbols,
}

#[derive(Args)]
pub(super) struct Shown {
    /// Sites to show for each process in a text report; 0 shows all
    #[arg(long, value_name = "N", env = "DRIPLINE_TOP", default_value_t = Style::default().top)]
    top: usize,
    /// Oldest blocks to list for each site
    #[arg(long, value_name = "N", env = "DRIPLINE_SAMPLES", default_value_t = 3)]
    pub(super) samples: usize,
    /// Show every frame and its full name in a text report
    #[arg(long, env = "DRIPLINE_FULL_STACKS", value_parser = BoolishValueParser::new())]
    full_stacks: bool,
}

impl Shown {
    pub(super) fn style(&self, colour: bool) -> Style {
        Style { top: self.top, full_stacks: self.full_stacks, colour }
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum View {
    /// What was still allocated at the end, by site
    Leaks,
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Clock {
    Auto,
    Monotonic,
}

/// `None` is without end.
#[derive(Clone, Copy)]
pub(super) struct Time(pub(super) Option<Duration>);

fn time(text: &str, endless: &str) -> Result<Time, String> {
    let text = text.trim();
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    match seconds.or_else(|| humantime::parse_duration(text).ok()) {
        None if text != endless => {
            Err(format!("expected a time such as 500ms, 30s or 2h, or `{endless}`"))
        }
        time => Ok(Time(time)),
    }
}

fn size(text: &str) -> Result<Bytes, &'static str> {
    Bytes::parse(text).ok_or("expected a size such as 512MiB or 2G")
}

fn report_file(value: OsString) -> Result<(Format, PathBuf), String> {
    use std::os::unix::ffi::OsStrExt;
    let mut parts = value.as_bytes().splitn(2, |&byte| byte == b'=');
    let format =
        parts.next().and_then(|name| Format::from_str(&String::from_utf8_lossy(name), false).ok());
    let file = parts
        .next()
        .filter(|file| !file.is_empty())
        .map(|file| std::ffi::OsStr::from_bytes(file).into());
    format.zip(file).ok_or_else(|| {
        let formats = Format::value_variants().iter().filter_map(ValueEnum::to_possible_value);
        format!(
            "expected {}",
            Vec::from_iter(formats.map(|format| format!("{}=FILE", format.get_name())))
                .join(" or ")
        )
    })
}
