//! What things are called on a line: functions and commands shortened to fit, and parts of memory.

use crate::capture::{Allocator, Part};

/// A longer name loses what stands in its brackets.
const LONG: usize = 60;

pub(super) fn function(name: &str) -> String {
    if name.chars().count() <= LONG {
        return name.into();
    }
    let (mut short, mut depth) = (String::new(), 0usize);
    // Whether each open bracket is one whose content is kept.
    let mut kept = Vec::new();
    for (at, c) in name.char_indices() {
        let before = &name[..at];
        let symbols: &[char] = if c == '(' || c == ')' { &['('] } else { &['<', '>', '-', '='] };
        let is_operator = before.trim_end_matches(symbols).ends_with("operator");
        match c {
            '<' | '(' if !is_operator => {
                // Rust's `<Type as Trait>` and C++'s `(anonymous namespace)` start a path.
                let is_path = depth == 0 && (before.is_empty() || before.ends_with([':', ' ']));
                kept.push(is_path);
                if depth == 0 {
                    short.push(c);
                }
                depth += usize::from(!is_path);
            }
            '>' | ')' if !is_operator && !before.ends_with('-') && !kept.is_empty() => {
                let is_path = kept.pop() == Some(true);
                depth -= usize::from(!is_path);
                if depth == 0 {
                    short.extend(
                        (!is_path && !before.ends_with('(')).then_some('…').into_iter().chain([c]),
                    );
                }
            }
            _ if depth == 0 => short.push(c),
            _ => {}
        }
    }
    clip(if kept.is_empty() { &short } else { name }, 2 * LONG)
}

pub(super) fn clip(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

/// As the content of an element of HTML or XML.
pub(super) fn markup(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// A part of resident memory.
pub(super) fn part(part: Part, allocator: Allocator, has_unknown_blocks: bool) -> String {
    String::from(match part {
        Part::LiveBlocks => "live blocks",
        Part::Allocator if has_unknown_blocks => "allocator, or untracked",
        Part::Allocator => return format!("kept by {}", format!("{allocator:?}").to_lowercase()),
        Part::Mappings => "mappings",
        Part::Stacks => "thread stacks",
        Part::JavaHeap => "Java heap",
        Part::Jvm => "JVM code and classes",
        Part::Files => "code and files",
        Part::Other => "globals and the rest",
        Part::Dripline => "dripline's own",
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_name_keeps_its_path_and_loses_its_arguments() {
        let cases = [
            ("shop::Cart::add(int)", "shop::Cart::add(int)"),
            (
                "std::vector<Item, std::allocator<Item> >::_M_realloc_insert<Item const&>(Item const&)",
                "std::vector<…>::_M_realloc_insert<…>(…)",
            ),
            (
                "(anonymous namespace)::Writer::operator<<(std::basic_string<char, std::char_traits<char> >)",
                "(anonymous namespace)::Writer::operator<<(…)",
            ),
            (
                "std::function<void (int, int, int, int, int, int, int)>::operator()(int, int) const",
                "std::function<…>::operator()(…) const",
            ),
            (
                "<alloc::vec::Vec<T, A> as core::iter::traits::collect::FromIterator<T>>::from_iter",
                "<alloc::vec::Vec<…> as core::iter::traits::collect::FromIterator<…>>::from_iter",
            ),
        ];
        for (name, expected) in cases {
            assert_eq!(function(name), expected);
        }
    }
}
