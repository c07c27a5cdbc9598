//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::{BoolishValueParser, OsStringValueParser, TypedValueParser};
use clap::{Args, Parser, ValueEnum, ValueHint};

use crate::render::{Format, Style};

const EXAMPLES: &str = "\
Examples:
  dripline run -- ./server --once             what the program left allocated, and where
  dripline run -o server.drip -- ./server     keep the run as a capture
  dripline report server.drip --format json   every site and frame, for a script";

const RUN_EXAMPLES: &str = "\
Examples:
  dripline run -- ./server --once
  dripline run -o build.drip -- make -j8
  dripline run --top 3 --report json=leaks.json -- python3 job.py

Exit status: the command's own; 125 if dripline failed, 126 if the command cannot be run,
127 if it was not found, 2 for wrong usage.";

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
    /// Print the report of a capture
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
pub(super) struct Run {
    /// Keep the run as a capture, for `dripline report`
    #[arg(short, long, value_name = "CAPTURE")]
    pub(super) output: Option<PathBuf>,
    /// Also write the report to a file, as text or json (repeatable)
    #[arg(long, value_name = "FORMAT=FILE", env = "DRIPLINE_REPORT", value_parser = OsStringValueParser::new().try_map(report_file))]
    pub(super) report: Vec<(Format, PathBuf)>,
    #[command(flatten)]
    pub(super) shown: Shown,
    /// Look for separate debug files here before /usr/lib/debug (repeatable)
    #[arg(long, value_name = "DIR", env = "DRIPLINE_DEBUG_DIR", value_delimiter = ':', value_hint = ValueHint::DirPath)]
    pub(super) debug_dir: Vec<PathBuf>,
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
    /// Files that `dripline run -o` wrote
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
