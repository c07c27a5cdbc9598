//! The limits on live bytes, as `--limit` and its variable state them: `host=4GiB,device0=20GiB`.

use core::fmt;

use crate::Bytes;

/// The most that one process has.
pub const MOST: usize = 16;
/// How the name of a counter starts that is a kind of the program's own.
pub const PREFIX: &str = "resource:";

/// What a limit is on. `N` is the type of a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Counter<N> {
    /// The heap and pinned memory.
    Host,
    /// The memory of the device with this index.
    Device(u32),
    /// That of all devices.
    Devices,
    /// One kind of resource.
    Kind(N),
}

/// One limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit<N> {
    /// What it is on.
    pub counter: Counter<N>,
    /// The most that may be alive.
    pub bytes: Bytes,
}

impl<N> Limit<N> {
    /// The same with another type of name.
    pub fn map<M>(self, change: impl FnOnce(N) -> M) -> Limit<M> {
        let counter = match self.counter {
            Counter::Host => Counter::Host,
            Counter::Device(index) => Counter::Device(index),
            Counter::Devices => Counter::Devices,
            Counter::Kind(name) => Counter::Kind(change(name)),
        };
        Limit { counter, bytes: self.bytes }
    }
}

impl<N: fmt::Display> fmt::Display for Counter<N> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Host => f.write_str("host"),
            Self::Device(index) => write!(f, "device{index}"),
            Self::Devices => f.write_str("devices"),
            Self::Kind(name) => name.fmt(f),
        }
    }
}

/// Each limit of a list, or the piece that is none.
pub fn parse(text: &str) -> impl Iterator<Item = Result<Limit<&str>, &str>> {
    let pieces = text.split(',').map(str::trim).filter(|piece| !piece.is_empty());
    pieces.map(|piece| limit(piece).ok_or(piece))
}

fn limit(piece: &str) -> Option<Limit<&str>> {
    let (name, size) = piece.rsplit_once('=')?;
    let name = name.trim_end();
    let index = name.strip_prefix("device").filter(|it| it.bytes().all(|it| it.is_ascii_digit()));
    let counter = match (name.strip_prefix(PREFIX), index) {
        (Some(kind), _) => Counter::Kind(kind),
        (_, Some(index)) if !index.is_empty() => Counter::Device(index.parse().ok()?),
        _ if name == "host" => Counter::Host,
        _ if name == "devices" => Counter::Devices,
        _ => Counter::Kind(name),
    };
    (counter != Counter::Kind("")).then_some(Limit { counter, bytes: Bytes::parse(size)? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_read_as_people_write_it() {
        let text = " host = 4GiB, device0=1k,,devices=2,device=3,resource:host=4,a=b=5\r\n";
        let expected = [
            (Counter::Host, 4 << 30),
            (Counter::Device(0), 1024),
            (Counter::Devices, 2),
            (Counter::Kind("device"), 3),
            (Counter::Kind("host"), 4),
            (Counter::Kind("a=b"), 5),
        ];
        let expected = expected.map(|(counter, bytes)| Ok(Limit { counter, bytes: Bytes(bytes) }));
        assert_eq!(Vec::from_iter(parse(text)), expected);
        for bad in
            ["host", "host=", "=1", "host=-1", "host=1X", "device99999999999=1", "resource:=1"]
        {
            assert_eq!(Vec::from_iter(parse(bad)), [Err(bad)]);
        }
    }
}
