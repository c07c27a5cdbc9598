//! Reads an entry of a Valgrind file, and tells it from the rest of a log.

use super::{Condition, Line, Problem, Written, quoted};
use crate::capture::Kind;
use crate::suppress::entry::Location;

const LEAK_KINDS: &str = "match-leak-kinds";
/// Valgrind's own limit.
const MOST_FRAMES: usize = 500;
const MEMCHECK_KINDS: &str = "Leak Addr1 Addr2 Addr4 Addr8 Addr16 Addr32 Cond Value0 Value1 Value2 \
    Value4 Value8 Value16 Value32 Param User CoreMem Jump Free Overlap Mempool FishyValue \
    ReallocZero BadAlign BadSize UnsafeZeroSize SizeMismatch AlignMismatch";

/// Whether Valgrind wrote it: it starts with `==123==` or `--123--`, perhaps with a time in there.
pub(super) fn is_message(line: &str) -> bool {
    ["==", "--", "**"].iter().any(|mark| {
        let stamp = line.strip_prefix(mark).and_then(|rest| rest.split_once(mark));
        stamp.is_some_and(|(stamp, _)| {
            stamp.ends_with(|c: char| c.is_ascii_digit())
                && stamp.chars().all(|c| c.is_ascii_digit() || ":. ".contains(c))
        })
    })
}

/// Whether it belongs inside an entry.
pub(super) fn is_inner_line(line: &str) -> bool {
    let starts = ["}", "...", "fun:", "obj:", "src:", "Memcheck:", LEAK_KINDS];
    starts.iter().any(|start| line.starts_with(start))
}

/// Whether a line of a log opens an entry for leaks. The program's output may come before the brace.
pub(super) fn starts_entry<'a>(line: Line, rest: impl Iterator<Item = Line<'a>>) -> bool {
    let is_kind = |line: Line| line.text.starts_with("Memcheck:") || line.text.ends_with(":Leak");
    let opens = |line: &Line| line.text.ends_with('{') || line.whole.ends_with('{');
    opens(&line) && rest.take(2).take_while(|line| !opens(line)).any(is_kind)
}

/// Reads on from the `{` at `start` to its `}`. `None` if the entry is not for leaks.
pub(super) fn entry<'a>(
    start: Line,
    lines: &mut impl Iterator<Item = Line<'a>>,
) -> Result<Option<Written>, Problem> {
    let mut body = Vec::new();
    loop {
        match lines.next() {
            Some(Line { text: "}", .. }) => break,
            None | Some(Line { text: "{", .. }) => return start.problem("this entry has no `}`"),
            Some(_) if body.len() == MOST_FRAMES + 3 => {
                return start.problem("this entry has more than 500 frames");
            }
            Some(line) => body.push(line.check_length()?),
        }
    }
    let [name, kind, rest @ ..] = &body[..] else {
        return start.problem("an entry needs a name, a line such as `Memcheck:Leak`, and frames");
    };
    if name.text.starts_with("Memcheck:")
        && is_inner_line(kind.text)
        && !kind.text.starts_with("Memcheck:")
    {
        return name.problem("the entry has no name; put one on a line before this");
    }
    if !is_for_leaks(*kind)? {
        let is_for_frees = kind
            .sides()
            .is_some_and(|(tools, error)| tools.contains("Memcheck") && error == "Free");
        let locations = rest.iter().copied().map(location).collect::<Result<Vec<_>, _>>().ok();
        let locations =
            locations.filter(|all| is_for_frees && all.iter().any(|it| *it != Location::Frames));
        let written = |it| Written {
            line: start.number,
            name: name.whole.into(),
            condition: Condition::Misuse(it),
        };
        return Ok(locations.map(written));
    }
    let (kinds, frames) = match rest {
        [first, frames @ ..] if first.text.starts_with("match-leak-kinds:") => {
            (kinds(*first)?, frames)
        }
        _ => (Kind::SCANNED.into(), rest),
    };
    let locations = frames.iter().copied().map(location).collect::<Result<Vec<_>, _>>()?;
    if locations.iter().all(|location| *location == Location::Frames) {
        return start.problem("this entry needs a line that starts with `fun:`, `obj:` or `src:`");
    }
    let condition = Condition::Entry(kinds, locations);
    Ok(Some(Written { line: start.number, name: name.whole.into(), condition }))
}

fn is_for_leaks(line: Line) -> Result<bool, Problem> {
    let Some((tools, kind)) =
        line.sides().filter(|(tools, _)| !["fun", "obj", "src", LEAK_KINDS].contains(tools))
    else {
        return line.problem(format!(
            "expected a line such as `Memcheck:Leak`, but found {}",
            quoted(line.text)
        ));
    };
    match tools.split(',').any(|tool| tool == "Memcheck") {
        true if MEMCHECK_KINDS.split(' ').any(|known| known == kind) => Ok(kind == "Leak"),
        true => line.unknown("kind of error", kind, MEMCHECK_KINDS.split(' ')),
        // Valgrind would pass over it without a word.
        false if kind.eq_ignore_ascii_case("leak") && tools != "Addrcheck" => {
            line.unknown("tool for leaks", tools, ["Memcheck"])
        }
        false => Ok(false),
    }
}

fn kinds(line: Line) -> Result<Vec<Kind>, Problem> {
    let mut kinds = Vec::new();
    for word in line.text[LEAK_KINDS.len() + 1..].split(',').map(str::trim) {
        match Kind::SCANNED.into_iter().find(|kind| kind.name() == word) {
            Some(kind) => kinds.push(kind),
            None if word == "all" => kinds.extend(Kind::SCANNED),
            None if word == "none" => {}
            None => {
                let valid = Kind::SCANNED.map(Kind::name).into_iter().chain(["all", "none"]);
                return line.unknown("kind of leak", word, valid);
            }
        }
    }
    Ok(kinds)
}

fn location(line: Line) -> Result<Location, Problem> {
    match line.sides() {
        None if line.text == "..." => Ok(Location::Frames),
        Some((key @ ("fun" | "obj" | "src"), "")) => {
            line.problem(format!("`{key}:` has no pattern"))
        }
        Some(("fun", text)) => Ok(Location::Function(text.into())),
        Some(("obj", text)) => Ok(Location::Object(text.into())),
        Some(("src", text)) => match text.split_once(':') {
            None => Ok(Location::Source(text.into())),
            Some((file, number)) => match number.parse::<u32>() {
                Ok(0) => Ok(Location::Source(file.into())),
                Ok(number) => Ok(Location::Source(format!("{file}:{number}"))),
                Err(_) => line.problem(format!("{} is no line number", quoted(number))),
            },
        },
        Some((LEAK_KINDS, _)) => {
            line.problem("`match-leak-kinds:` must come right after `Memcheck:Leak`")
        }
        Some((key, _)) => line.unknown("key", key, ["fun", "obj", "src", LEAK_KINDS]),
        None => line.problem(format!(
            "expected `fun:`, `obj:`, `src:`, `...` or `}}`, but found {}",
            quoted(line.text)
        )),
    }
}
