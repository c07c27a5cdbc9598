//! Reads the values of options.

use std::ffi::OsString;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use clap::ValueEnum;
use wire::{Address, Bytes};

use crate::capture::{Kind, Micros};
use crate::input;
use crate::render::Format;

/// `None` is without end.
#[derive(Clone, Copy)]
pub(crate) struct Time(pub(crate) Option<Duration>);

pub(super) fn time(text: &str, endless: &str) -> Result<Time, String> {
    let text = text.trim();
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    match seconds.or_else(|| humantime::parse_duration(text).ok()) {
        None if text != endless => {
            Err(format!("expected a time such as 500ms, 30s or 2h, or `{endless}`"))
        }
        time => Ok(Time(time)),
    }
}

/// That of something which the collector does between its rounds.
pub(super) fn period(text: &str) -> Result<Time, String> {
    match time(text, "never")? {
        Time(Some(time)) if time < Duration::from_millis(10) => Err("the least is 10ms".into()),
        time => Ok(time),
    }
}

pub(super) fn micros(text: &str) -> Option<Micros> {
    time(text, "").ok()?.0?.as_micros().try_into().ok().map(Micros)
}

pub(super) fn size(text: &str) -> Result<Bytes, &'static str> {
    Bytes::parse(text).ok_or("expected a size such as 512MiB or 2G")
}

/// That of a sample, or 0 for none.
pub(super) fn interval(text: &str) -> Result<Bytes, &'static str> {
    Bytes::parse(text)
        .filter(|interval| interval.0 <= wire::sample::LARGEST)
        .ok_or("expected a size of at most 1GiB, such as 512KiB, or 0 to track every block")
}

/// At least 32 MiB, or 0 for none.
pub(super) fn memory_budget(text: &str) -> Result<Bytes, &'static str> {
    Bytes::parse(text)
        .filter(|budget| budget.0 == 0 || budget.0 >= 32 << 20)
        .ok_or("expected a size of at least 32MiB, or 0 for no budget")
}

pub(super) fn pid(text: &str) -> Result<u32, &'static str> {
    text.trim()
        .parse()
        .ok()
        .filter(|&pid| pid > 0)
        .ok_or("expected a process's id; `dripline ps` lists them")
}

pub(super) fn snapshot_name(text: &str) -> Result<String, String> {
    match text.len() {
        1..=wire::MAX_NAME => Ok(text.into()),
        _ => Err(format!("expected a name of 1 to {} bytes", wire::MAX_NAME)),
    }
}

/// No name but `localhost` is looked up. A port alone, or after a bare colon, is on loopback.
pub(super) fn listen_address(text: &str) -> Result<SocketAddr, &'static str> {
    let text = text.trim();
    let port = text.strip_prefix("localhost:").or(text.strip_prefix(':')).unwrap_or(text);
    let on_loopback = port.parse().map(|port: u16| (Ipv4Addr::LOCALHOST, port).into());
    on_loopback.or_else(|_| text.parse()).map_err(
        |_| "expected a port such as 9464, or an address such as 0.0.0.0:9464 or [::1]:9464",
    )
}

/// As reports, debuggers and `%p` print one, or in decimal.
pub(super) fn address(text: &str) -> Result<Address, &'static str> {
    let text = text.trim().to_lowercase();
    let (digits, radix) = text.strip_prefix("0x").map_or((&*text, 10), |digits| (digits, 16));
    let number = u64::from_str_radix(digits, radix).map(Address);
    number.map_err(|_| "expected an address such as 0x7f3a9c01d000, or a decimal number")
}

#[derive(Clone)]
pub(crate) struct ReportFiles(pub(crate) Vec<(Format, PathBuf)>);

/// A comma is part of a file's name, unless another `FORMAT=` follows it.
pub(super) fn report_files(value: OsString) -> Result<ReportFiles, String> {
    let (value, mut start, mut files) = (value.as_bytes(), 0, Vec::new());
    for comma in memchr::memchr_iter(b',', value) {
        if report_file(value[comma + 1..].trim_ascii_start()).is_ok() {
            files.push(report_file(value[start..comma].trim_ascii_start())?);
            start = comma + 1;
        }
    }
    files.push(report_file(value[start..].trim_ascii_start())?);
    Ok(ReportFiles(files))
}

fn report_file(value: &[u8]) -> Result<(Format, PathBuf), String> {
    let mut parts = value.splitn(2, |&byte| byte == b'=');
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

/// A word of `--fail-on`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fault {
    Kind(Kind),
    Growth,
    Findings,
}

pub(super) fn fault(text: &str) -> Result<Fault, String> {
    let kinds = Kind::FAULTS.into_iter().map(|kind| (kind.name(), Fault::Kind(kind)));
    let (names, faults): (Vec<_>, Vec<_>) =
        kinds.chain([("growth", Fault::Growth), ("findings", Fault::Findings)]).unzip();
    let word = text.trim().to_lowercase();
    names.iter().position(|&name| name == word).map(|index| faults[index]).ok_or_else(|| {
        let expected = format!("expected some of {}", names.join(", "));
        match (word.as_str(), input::nearest(&word, names)) {
            ("", _) | (_, None) => expected,
            (_, Some(nearest)) => format!("did you mean `{nearest}`? {expected}"),
        }
    })
}
