//! How a reachable block is held, in words.

use super::names;
use super::units::{count, number};
use crate::analyse::{Chain, Frame, Root};
use crate::capture::Kind;

/// "held by g_cache → 3 blocks from grow (cache.c:12)"
pub(super) fn words<'a>(
    chain: &Chain<'a>,
    kind: Kind,
    mut name: impl FnMut(&Frame<'a>) -> String,
) -> String {
    let root = match &chain.root {
        Root::Global(Some(variable)) => names::function(&variable.label.to_string()),
        Root::Global(None) => "a global variable".into(),
        Root::Register(thread) => format!("a register of thread {thread}"),
        Root::Stack(thread) => format!("the stack of thread {thread}"),
        Root::Tls(thread) => format!("the thread-local storage of thread {thread}"),
        Root::Mapping(Some(maker)) => format!("a mapping from {}", name(maker)),
        Root::Mapping(None) => "a mapping".into(),
        Root::Region => "a root region".into(),
        Root::Runtime => "the loader or the allocator".into(),
        Root::Ignored if chain.through.is_empty() => return "ignored by the program".into(),
        Root::Ignored => "what the program ignores".into(),
    };
    let hops = chain.through.iter().map(|(maker, run)| match run {
        1 => format!(" → a block from {}", name(maker)),
        _ => format!(" → {} blocks from {}", number(*run), name(maker)),
    });
    let more = (chain.more > 0).then(|| format!(" → {}", count(chain.more, "more block")));
    let how = if kind == Kind::Possible {
        "held, through a pointer into a block's middle, by"
    } else {
        "held by"
    };
    format!("{how} {root}{}", String::from_iter(hops.chain(more)))
}
