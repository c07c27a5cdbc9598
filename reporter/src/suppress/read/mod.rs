//! Reads a suppression file: LeakSanitizer's lines, Valgrind's entries, or a log that has entries.

mod sanitizer;
mod valgrind;

use hashbrown::HashSet;

use super::matcher::Condition;
use crate::input;
use crate::input::quoted;

/// The most different patterns in a file, and the most bytes in a line.
const MOST_PATTERNS: usize = 200_000;
const MOST_BYTES: usize = 100_000;

#[derive(Debug, PartialEq)]
pub(super) struct Written {
    /// The number of its first line.
    pub(super) line: usize,
    pub(super) name: String,
    pub(super) condition: Condition,
}

/// A line's number, and what is wrong with it.
#[derive(Debug)]
pub(super) struct Problem(pub(super) usize, pub(super) String);

/// A line that is neither blank nor a comment, without the spaces around it.
#[derive(Clone, Copy)]
struct Line<'a> {
    number: usize,
    /// Without a comment at its end.
    text: &'a str,
    whole: &'a str,
}

impl<'a> Line<'a> {
    fn problem<T>(self, message: impl Into<String>) -> Result<T, Problem> {
        Err(Problem(self.number, message.into()))
    }

    /// What stands before its first colon, and what after.
    fn sides(self) -> Option<(&'a str, &'a str)> {
        self.text.split_once(':').map(|(key, value)| (key, value.trim_start()))
    }

    fn check_length(self) -> Result<Self, Problem> {
        match self.text.len() {
            ..=MOST_BYTES => Ok(self),
            _ => self.problem("the line is longer than 100,000 bytes"),
        }
    }

    /// That `word` is no known `what`, with the nearest that is.
    fn unknown<'v, T>(
        self,
        what: &str,
        word: &str,
        valid: impl IntoIterator<Item = &'v str>,
    ) -> Result<T, Problem> {
        let nearest = input::nearest(word, valid).unwrap_or_default();
        self.problem(format!("unknown {what} {}; did you mean `{nearest}`?", quoted(word)))
    }
}

fn lines(text: &str) -> impl Iterator<Item = Line<'_>> + Clone {
    // Files that were joined have a byte order mark in the middle.
    let is_space = |c: char| c.is_whitespace() || c == '\u{feff}';
    let lines = text.split(if text.contains('\n') { '\n' } else { '\r' }).zip(1..);
    let lines = lines.map(move |(text, number)| {
        let whole = text.trim_matches(is_space);
        Line { number, text: without_comment(whole), whole }
    });
    lines.filter(|line| !line.text.is_empty())
}

/// A `#` starts one only at the start of a word, since names such as `{lambda()#1}` have one too.
fn without_comment(line: &str) -> &str {
    let mut before = line.match_indices('#').map(|(at, _)| &line[..at]);
    before.find(|text| text.is_empty() || text.ends_with([' ', '\t'])).map_or(line, str::trim_end)
}

/// The rules for leaks in a file. In a log, all that stands between the entries is passed over.
pub(super) fn file(text: &str) -> Result<Vec<Written>, Problem> {
    let is_log = lines(text).any(|line| valgrind::is_message(line.text));
    let mut lines = lines(text).filter(|line| !valgrind::is_message(line.text));
    let (mut rules, mut templates, mut frames) = (Vec::new(), HashSet::new(), HashSet::new());
    while let Some(line) = lines.next() {
        let rule = match line.text {
            _ if is_log && !valgrind::starts_entry(line, lines.clone()) => continue,
            text if is_log || text.starts_with('{') => {
                if !is_log && text != "{" {
                    return line.problem("`{` must stand alone on its line");
                }
                valgrind::entry(line, &mut lines)?
            }
            text if valgrind::is_inner_line(text) => {
                return line
                    .problem(format!("{} is outside an entry; is a `{{` missing?", quoted(text)));
            }
            _ => sanitizer::line(line)?,
        };
        let Some(rule) = rule else { continue };
        match &rule.condition {
            Condition::Anywhere(_) => _ = templates.insert(line.text),
            Condition::Entry(_, locations) | Condition::Misuse(locations) => {
                frames.extend(locations.iter().cloned())
            }
        }
        if templates.len() + frames.len() > MOST_PATTERNS {
            return line.problem("the file has more than 200,000 different patterns");
        }
        rules.push(rule);
    }
    Ok(rules)
}

/// Each `leak:` line of a text, and each line that no sanitizer knows.
pub(super) fn sanitizer_lines(text: &str) -> impl Iterator<Item = Result<Written, Problem>> {
    lines(text).filter_map(|line| sanitizer::line(line).transpose())
}
