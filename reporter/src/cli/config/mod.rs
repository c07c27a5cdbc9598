//! Completes the command line from the `DRIPLINE_*` variables, and then from `dripline.toml`.
//!
//! It knows the options only from clap's definitions, so a new one needs nothing here. What a
//! variable or the file sets becomes one more flag.

mod file;
mod find;
mod setting;

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use clap::builder::BoolishValueParser;
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command, CommandFactory, FromArgMatches, ValueHint, value_parser};

use super::args::Cli;
use setting::{Setting, is_switch, name};

/// The subcommands that take no settings, and so work beside a broken file.
const PLAIN: [&str; 7] = ["lib", "schema", "completions", "ps", "snapshot", "pause", "resume"];
const CONFIG: &str = "config";
/// It has no variable, since `DRIPLINE_OUTPUT` is the bare preload's folder.
const OUTPUT: &str = "output";
/// Of each pair the second wins where both are set, so the first must displace a weaker second.
const OUTRANKED: [(&str, &str); 3] =
    [("baseline", "write-baseline"), ("prune-baseline", "write-baseline"), ("output-dir", OUTPUT)];

/// The command line as help and completions show it: with `--config`, and each option's variable.
pub(super) fn command() -> Command {
    let config = Arg::new(CONFIG)
        .long(CONFIG)
        .value_name("FILE")
        .value_parser(value_parser!(PathBuf))
        .value_hint(ValueHint::FilePath)
        .help_heading(None)
        .help("Take options from this file instead of the nearest dripline.toml, or from `none`");
    let with_variable = |option: Arg| match option.get_long() {
        Some(long) if long != OUTPUT && option.get_env().is_none() => {
            let variable = format!("DRIPLINE_{}", long.to_uppercase().replace('-', "_"));
            option.env(variable)
        }
        _ => option,
    };
    Cli::command().mut_subcommands(|command| match is_plain(&command) {
        true => command,
        false => command.arg(config.clone()).mut_args(with_variable),
    })
}

/// The same, but it reads no variables, and a switch can be turned off with `=false`.
fn flags_only() -> Command {
    let adapt = |option: Arg| match option.env(None) {
        switch if is_switch(&switch) => switch
            .num_args(0..=1)
            .require_equals(true)
            .value_name("BOOL")
            .value_parser(BoolishValueParser::new())
            .default_missing_value("true"),
        option => option,
    };
    command().mut_subcommands(|command| command.mut_args(adapt))
}

fn is_plain(command: &Command) -> bool {
    PLAIN.contains(&command.get_name())
}

/// The options of a subcommand that a variable or a key can set.
fn options(command: &Command) -> impl Iterator<Item = &Arg> {
    command.get_arguments().filter(|option| option.get_long().is_some_and(|long| long != CONFIG))
}

/// This process's options. Help, and wrong usage of a flag, end the process here.
pub(super) fn parse() -> Result<Cli> {
    let (mut words, root) = (Vec::from_iter(env::args_os()), command());
    // An option that another requires may be in the file, so nothing is refused yet.
    let Ok(flags) = flags_only().ignore_errors(true).try_get_matches_from(&words) else {
        return Ok(finish(&root.get_matches_from(&words)));
    };
    if let Some((name, flags)) = flags.subcommand()
        && let Some(command) = root.find_subcommand(name).filter(|command| !is_plain(command))
    {
        let after_name = words.iter().skip(1).position(|word| word == name).unwrap_or(0) + 2;
        words.splice(after_name..after_name, more_flags(&root, command, flags)?);
    }
    Ok(finish(&flags_only().get_matches_from(words)))
}

fn finish(matches: &ArgMatches) -> Cli {
    Cli::from_arg_matches(matches).unwrap_or_else(|error| error.exit())
}

fn more_flags(root: &Command, command: &Command, flags: &ArgMatches) -> Result<Vec<OsString>> {
    let is_given = |option: &&Arg| {
        flags.value_source(option.get_id().as_str()) == Some(ValueSource::CommandLine)
    };
    let mut decided = Vec::from_iter(command.get_arguments().filter(is_given));
    let is_open = |decided: &[&Arg], option: &Arg| {
        !decided.iter().any(|other| displaces(command, other, option))
    };

    let mut settings = Vec::new();
    for option in options(command).filter(|option| is_open(&decided, option)) {
        let Some((variable, value)) = variable(option) else { continue };
        setting::check(option, &value).map_err(|problem| anyhow!("{variable}: {problem}"))?;
        settings.push(Setting { option, values: vec![value] });
    }
    decided.extend(settings.iter().map(|setting| setting.option));

    let config = command.get_arguments().find(|option| option.get_id() == CONFIG);
    let named = flags.get_one::<PathBuf>(CONFIG).cloned();
    if let Some(path) = find::file(named.or_else(|| Some(variable(config?)?.1.into()))) {
        let keys = file::read(&path, root, command)?;
        settings.extend(keys.into_iter().filter(|setting| is_open(&decided, setting.option)));
    }
    Ok(settings.iter().flat_map(Setting::flags).collect())
}

/// Its name and value, unless that is empty.
fn variable(option: &Arg) -> Option<(String, OsString)> {
    let name = option.get_env()?;
    Some((name.to_string_lossy().into(), env::var_os(name).filter(|value| !value.is_empty())?))
}

/// Whether `given` leaves no room for `option` from a weaker source.
fn displaces(command: &Command, given: &Arg, option: &Arg) -> bool {
    let conflicts = |one, other: &Arg| command.get_arg_conflicts_with(one).contains(&other);
    let stem = |option| name(option).trim_start_matches("no-");
    // Where captures are read, none is made.
    let is_capture = |option| setting::value_name(option) == "CAPTURE";
    stem(given) == stem(option)
        || OUTRANKED.contains(&(name(given), name(option)))
        || conflicts(given, option)
        || conflicts(option, given)
        || (is_capture(given) && is_capture(option))
}
