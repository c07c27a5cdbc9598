//! A baseline as a text file: a header, then sorted lines that each stand by themselves.

use std::collections::{BTreeMap, BTreeSet};

use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use hashbrown::{HashMap, HashSet};

use super::names::{self, Name};
use super::{Amount, Baseline, Count, Entry};
use crate::capture::Kind;
use crate::input;

const VERSION: u64 = 1;
const HEADER: &str = "dripline baseline";
const SHAPE: &str = "KIND FUNCTION [in FILE] [call N] [from CALLER < …] = AMOUNT [holding AMOUNT]";

/// A baseline, and the text that it was read from.
#[derive(Default)]
pub(crate) struct Document {
    pub(crate) baseline: Baseline,
    text: String,
    /// The entry that each line is part of, by the line's index.
    entry_at: HashMap<usize, usize>,
}

/// An entry's kind, function and file, and which of the calls there it is.
type Call = (Kind, Name, Option<Name>, u64);

enum Line {
    Blank,
    Header(u64),
    Way(Call, Vec<Name>, Amount),
    Test(Name),
    Wrapper(Name, bool),
}

impl Document {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        Self::parse(path, read_text(path)?, true)
    }

    /// Reads a file that is about to be replaced, for what people have added to it. Lines that make
    /// no sense, such as those of a merge conflict, are let go.
    pub(crate) fn salvage(path: &Path) -> Result<Self> {
        let text = read_text(path)?;
        let is_baseline = text.lines().any(|line| matches!(parse_line(line), Ok(Line::Header(_))));
        Self::parse(
            path,
            if is_baseline || text.contains('\0') { text } else { String::new() },
            false,
        )
    }

    fn parse(path: &Path, text: String, is_strict: bool) -> Result<Self> {
        ensure!(!text.contains('\0'), "{} is not a baseline: it is no text file", path.display());
        let (mut baseline, mut has_header) = (Baseline::default(), !is_strict);
        let mut calls = BTreeMap::<Call, (Entry, Vec<usize>)>::new();
        for (index, line) in text.lines().enumerate() {
            let error = |message: &str| input::error_at(path, index + 1, message);
            match parse_line(line) {
                Ok(Line::Blank) => {}
                Ok(Line::Header(VERSION)) => has_header = true,
                Ok(Line::Header(version)) if version > VERSION => {
                    return Err(error(&format!(
                        "it has format version {version}, newer than the {VERSION} that this dripline reads; upgrade dripline"
                    )));
                }
                _ if !has_header => {
                    return Err(error(&format!(
                        "expected `{HEADER} {VERSION}`; `dripline check --write-baseline FILE` writes a baseline"
                    )));
                }
                Ok(Line::Way(call, callers, amount)) => {
                    let (kind, function, file, _) = call.clone();
                    let entry = Entry { kind, function, file, ways: BTreeMap::new() };
                    let (entry, lines) = calls.entry(call).or_insert((entry, Vec::new()));
                    entry.add_way(callers, amount);
                    lines.push(index);
                }
                Ok(Line::Test(name)) => _ = baseline.tests.insert(name),
                Ok(Line::Wrapper(name, is_one)) => baseline.wrappers.declare(name, is_one),
                _ if !is_strict => {}
                Ok(Line::Header(_)) => return Err(error("there is no such format version")),
                Err(cause) => return Err(error(&cause.to_string())),
            }
        }
        let mut entry_at = HashMap::new();
        for (entry, lines) in calls.into_values() {
            entry_at.extend(lines.into_iter().map(|line| (line, baseline.entries.len())));
            baseline.entries.push(entry);
        }
        Ok(Self { baseline, text, entry_at })
    }

    /// Its text without the lines of these entries. Every comment stays.
    pub(crate) fn without(&self, entries: &[usize]) -> String {
        let entries = HashSet::<&usize>::from_iter(entries);
        let lines = self.text.split_inclusive('\n').enumerate();
        String::from_iter(lines.map(|(index, line)| match self.entry_at.get(&index) {
            Some(entry) if entries.contains(entry) => split_comment(line).1,
            _ => line,
        }))
    }

    /// The text of `baseline`, with the comments of this one: each above its line if that is still
    /// there, or else above its function's first, or else below the header.
    pub(crate) fn replaced_by(&self, baseline: &Baseline) -> String {
        let lines = baseline.lines();
        let mut places = HashMap::new();
        for (index, line) in lines.iter().enumerate() {
            subjects(line)
                .into_iter()
                .for_each(|subject| _ = places.entry(subject).or_insert(index));
        }
        let (mut above, mut below, mut pending) = (Vec::new(), Vec::new(), Vec::new());
        let mut comments = vec![Vec::new(); lines.len()];
        for line in self.text.lines() {
            let (content, comment) = split_comment(line);
            pending.extend(Some(comment.trim_end()).filter(|comment| !comment.is_empty()));
            match parse_line(line) {
                Ok(Line::Header(_)) => above.append(&mut pending),
                // A comment with a gap after it is about no line.
                Ok(Line::Blank) if comment.is_empty() => below.append(&mut pending),
                Ok(Line::Blank) => {}
                _ => match subjects(content).iter().find_map(|subject| places.get(subject)) {
                    Some(&index) => comments[index].append(&mut pending),
                    None => below.append(&mut pending),
                },
            }
        }
        below.append(&mut pending);

        let header = format!("{HEADER} {VERSION}");
        let body =
            lines.iter().zip(comments).flat_map(|(line, above)| [above, vec![line.as_str()]]);
        let parts = [[above, vec![&header]].concat(), below, body.flatten().collect()];
        let parts = parts.iter().filter(|part| !part.is_empty()).map(|part| part.join("\n") + "\n");
        Vec::from_iter(parts).join("\n")
    }
}

/// Lines that end in a bare CR would otherwise be one, and a comment would take in them all.
fn read_text(path: &Path) -> Result<String> {
    input::read(path).map(|text| if text.contains('\n') { text } else { text.replace('\r', "\n") })
}

/// What a line is about: all but its amount, and its first two words.
fn subjects(content: &str) -> [Vec<&str>; 2] {
    let words = content.split_whitespace();
    [words.clone().take_while(|&word| word != "=").collect(), words.take(2).collect()]
}

impl Baseline {
    /// Sorted.
    fn lines(&self) -> Vec<String> {
        let (mut lines, mut counts) = (BTreeSet::new(), HashMap::new());
        for Entry { kind, function, file, ways } in &self.entries {
            let count = counts.entry((kind, function, file)).or_insert(0);
            *count += 1;
            let part = |keyword: &str, value: Option<String>| {
                value.map(|value| format!(" {keyword} {value}")).unwrap_or_default()
            };
            let file = part("in", file.as_deref().map(String::from));
            let call = part("call", (*count > 1).then(|| count.to_string()));
            for (callers, Amount { own, held }) in ways {
                let held = part("holding", (*held != Count::default()).then(|| held.to_string()));
                let callers = part("from", (!callers.is_empty()).then(|| callers.join(" < ")));
                lines.insert(format!(
                    "{} {function}{file}{call}{callers} = {own}{held}",
                    kind.name()
                ));
            }
        }
        lines.extend(self.tests.iter().map(|name| format!("test {name}")));
        lines.extend(
            self.wrappers.0.iter().map(|(name, &is_one)| {
                format!("{}wrapper {name}", if is_one { "" } else { "not-" })
            }),
        );
        lines.into_iter().collect()
    }
}

fn split_comment(line: &str) -> (&str, &str) {
    line.split_at(line.find('#').unwrap_or(line.len()))
}

fn parse_line(line: &str) -> Result<Line> {
    // Files that were joined have a byte order mark in the middle.
    let content = split_comment(line).0.trim_start_matches('\u{feff}');
    let words = Vec::from_iter(content.split_whitespace());
    let Some((&first, rest)) = words.split_first() else { return Ok(Line::Blank) };
    if let Some(kind) = Kind::FAULTS.into_iter().find(|kind| kind.name() == first) {
        return parse_way(kind, rest);
    }
    match (first, rest) {
        ("dripline", ["baseline", version]) => Ok(Line::Header(number(version)?)),
        ("test", &[name]) => Ok(Line::Test(name.into())),
        ("wrapper", &[name]) => Ok(Line::Wrapper(names::plain(name), true)),
        ("not-wrapper", &[name]) => Ok(Line::Wrapper(names::plain(name), false)),
        ("test" | "wrapper" | "not-wrapper", _) => {
            Err(anyhow!("expected one name after `{first}`"))
        }
        _ if ["<<<<<<<", "=======", ">>>>>>>"].contains(&first) => Err(anyhow!(
            "a merge conflict; keep the lines of both sides, or write the baseline again"
        )),
        _ => Err(unknown(
            first,
            &[&Kind::FAULTS.map(Kind::name)[..], &["test", "wrapper", "not-wrapper"]].concat(),
        )),
    }
}

fn parse_way(kind: Kind, words: &[&str]) -> Result<Line> {
    let equals = words.iter().rposition(|&word| word == "=").unwrap_or(0);
    let ([function, middle @ ..], [_, amounts @ ..]) = words.split_at(equals) else {
        return Err(anyhow!("expected `{SHAPE}`"));
    };
    let (own, more) = amounts.split_at(amounts.len().min(5));
    let held = match more {
        [] => Count::default(),
        ["holding", held @ ..] => parse_count(held)?,
        [word, ..] => return Err(unknown(word, &["holding"])),
    };
    let amount = Amount { own: parse_count(own)?, held };
    let (mut file, mut call, mut callers, mut rest) = (None, None, Vec::new(), middle);
    while let [keyword, after @ ..] = rest {
        let valid: &[&str] = if callers.is_empty() { &["in", "call", "from"] } else { &["<"] };
        ensure!(valid.contains(keyword), unknown(keyword, valid));
        let (&value, after) =
            after.split_first().ok_or_else(|| anyhow!("nothing follows `{keyword}`"))?;
        let is_second = match *keyword {
            "in" => file.replace(Name::from(value)).is_some(),
            "call" => call.replace(number(value)?).is_some(),
            _ => {
                callers.push(value.into());
                false
            }
        };
        ensure!(!is_second, "`{keyword}` stands twice");
        rest = after;
    }
    Ok(Line::Way((kind, (*function).into(), file, call.unwrap_or(1)), callers, amount))
}

fn parse_count(words: &[&str]) -> Result<Count> {
    let [bytes, byte_word, in_word, blocks, block_word] = words else {
        return Err(anyhow!("expected an amount such as `96 bytes in 2 blocks`"));
    };
    let spellings = [&["bytes", "byte"][..], &["in"], &["blocks", "block"]];
    for (word, valid) in [byte_word, in_word, block_word].into_iter().zip(spellings) {
        ensure!(valid.contains(word), unknown(word, valid));
    }
    Ok(Count { blocks: number(blocks)?, bytes: number(bytes)? })
}

fn number(word: &str) -> Result<u64> {
    word.parse().map_err(|_| anyhow!("expected a whole number, not `{}`", clip(word)))
}

fn unknown(word: &str, valid: &[&str]) -> anyhow::Error {
    let nearest = input::nearest(word, valid.iter().copied()).unwrap_or_default();
    anyhow!("unknown word `{}`; did you mean `{nearest}`?", clip(word))
}

fn clip(word: &str) -> String {
    word.chars().take(60).collect()
}

#[cfg(test)]
mod tests;
