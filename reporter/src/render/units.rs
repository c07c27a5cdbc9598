//! Numbers as people read them.

use wire::{Address, Bytes};

use crate::capture::Micros;
use crate::ledger::{BUFFER, DEVICE, HEAP, MAPPING, TENSOR, WORKSPACE};
use crate::text::printable;

/// The word for one resource of a kind. There is none for handles that have no size.
pub(super) fn piece(resource: &str, bytes: Bytes) -> Option<&str> {
    match resource {
        TENSOR | BUFFER => Some(resource),
        HEAP | MAPPING | WORKSPACE => Some("block"),
        _ => (bytes.0 != 0).then_some("block"),
    }
}

/// An amount with the name of its kind, if that is a declared one: "3 handles of file".
pub(super) fn of_kind(amount: String, resource: &str) -> String {
    match resource {
        HEAP | MAPPING | TENSOR | BUFFER => amount,
        DEVICE => format!("{amount} of a device's memory"),
        declared => format!("{amount} of {}", printable(declared)),
    }
}

pub(super) fn number(value: u64) -> String {
    let digits = value.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

/// `noun` must form its plural with "s" or, after an "s", with "es".
pub(super) fn count(value: u64, noun: &str) -> String {
    let plural = if noun.ends_with('s') { "es" } else { "s" };
    format!("{} {noun}{}", number(value), if value == 1 { "" } else { plural })
}

/// Exact while it is short: a size like 4,096 often names its buffer.
pub(super) fn size(Bytes(bytes): Bytes) -> String {
    if bytes < 100_000 {
        return count(bytes, "byte");
    }
    let mut value = bytes as f64;
    for unit in ["KiB", "MiB", "GiB", "TiB", "PiB"] {
        value /= 1024.0;
        if value < 1023.95 {
            return format!("{value:.1} {unit}");
        }
    }
    format!("{:.1} EiB", value / 1024.0)
}

/// What follows an estimate that has this standard error.
pub(super) fn error(bytes: Option<Bytes>) -> String {
    bytes.map(|bytes| format!(" ± {}", size(bytes))).unwrap_or_default()
}

pub(super) fn signed_size(bytes: i64) -> String {
    format!(
        "{}{}",
        ["-", "", "+"][(bytes.signum() + 1) as usize],
        size(Bytes(bytes.unsigned_abs()))
    )
}

pub(super) fn duration(seconds: f64) -> String {
    match seconds {
        ..0.000_95 => "<1 ms".into(),
        ..0.999_5 => format!("{:.0} ms", seconds * 1e3),
        ..100.0 => format!("{seconds:.1} s"),
        ..6_000.0 => format!("{:.1} min", seconds / 60.0),
        ..172_800.0 => format!("{:.1} h", seconds / 3_600.0),
        _ => format!("{:.1} days", seconds / 86_400.0),
    }
}

/// Of the resources from one of `bounds` to the next.
pub(super) fn age_name(bounds: &[Micros], age: usize) -> String {
    let from = age.checked_sub(1).map(|before| bound(bounds[before]));
    match (from, bounds.get(age).copied().map(bound)) {
        (Some(from), Some(to)) => format!("{from} to {to}"),
        (Some(from), None) => format!("{from} or more"),
        (None, Some(to)) => format!("under {to}"),
        (None, None) => "any".into(),
    }
}

/// Exactly, in the largest unit that it is a multiple of.
fn bound(Micros(micros): Micros) -> String {
    let units = [(3_600_000_000, "h"), (60_000_000, "min"), (1_000_000, "s"), (1_000, "ms")];
    let (unit, name) =
        units.into_iter().find(|&(unit, _)| micros.is_multiple_of(unit)).unwrap_or((1, "µs"));
    format!("{} {name}", number(micros / unit))
}

pub(super) fn percent(share: f64) -> String {
    match share {
        0.0 => "0%".into(),
        ..0.005 => "<1%".into(),
        0.995..1.0 => ">99%".into(),
        _ => format!("{:.0}%", share * 100.0),
    }
}

pub(super) fn hex(address: Address) -> String {
    format!("{:#x}", address.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_their_meaning_at_the_edges_of_their_units() {
        let sizes = [0, 1, 4096, 102_400, (1 << 20) - 1, u64::MAX].map(|bytes| size(Bytes(bytes)));
        assert_eq!(sizes, ["0 bytes", "1 byte", "4,096 bytes", "100.0 KiB", "1.0 MiB", "16.0 EiB"]);
        assert_eq!(
            [0.0, 0.25, 0.9999, 120.0].map(duration),
            ["<1 ms", "250 ms", "1.0 s", "2.0 min"]
        );
        assert_eq!([0.001, 0.5, 0.999, 1.0].map(percent), ["<1%", "50%", ">99%", "100%"]);
        assert_eq!(count(1_234_567, "process"), "1,234,567 processes");
    }
}
