//! Gives a function one name in every build, and guesses from it what the function is for.

use std::fmt::Write;
use std::rc::Rc;

/// One word of a baseline's line.
pub(super) type Name = Rc<str>;

/// `text` with `%XX` for the bytes of whatever would end a word or start a comment.
pub(super) fn word(text: &str) -> Name {
    let mut word = String::new();
    for c in text.chars() {
        let mut bytes = [0; 4];
        let c = &*c.encode_utf8(&mut bytes);
        if c.trim().is_empty() || "#%\u{feff}".contains(c) || crate::text::printable(c) != c {
            c.bytes().for_each(|byte| _ = write!(word, "%{byte:02X}"));
        } else {
            word += c;
        }
    }
    word.into()
}

/// The function's path without parameters, generic arguments, lambdas' numbers and the like.
pub(super) fn plain(name: &str) -> Name {
    if ["_GLOBAL__sub_I", "__static_initialization_and_destruction", "__cxx_global_var_init"]
        .iter()
        .any(|start| name.starts_with(start))
    {
        return "[initializers]".into();
    }
    let path = path(name);
    word(if path.is_empty() { "[unknown]" } else { &path })
}

fn path(name: &str) -> String {
    let mut parts = Vec::new();
    for part in split_outside_brackets(name, "::") {
        let plain = if let Some(operator) = operator(part) {
            operator
        } else if let Some(inner) = part.strip_prefix('<').filter(|_| parts.is_empty()) {
            implementor(inner.strip_suffix('>').unwrap_or(inner))
        } else {
            part.split(['<', '(', '[', '{', ' ']).next().unwrap_or_default().into()
        };
        parts.extend(Some(plain).filter(|plain| !plain.is_empty() && !plain.starts_with("$_")));
    }
    parts.join("::")
}

/// Of Rust's `Type as Trait`: the type, unless it is a built-in one or a parameter.
fn implementor(inner: &str) -> String {
    let sides = split_outside_brackets(inner, " as ").into_iter();
    let mut paths = sides.map(|side| path(side.trim_start_matches('&').trim_start_matches("mut ")));
    paths.find(|path| path.contains("::")).unwrap_or_else(|| "core".into())
}

fn operator(part: &str) -> Option<String> {
    let rest = part.strip_prefix("operator").filter(|rest| !rest.starts_with(is_in_identifier))?;
    let symbol = match rest.strip_prefix(' ') {
        Some(name) => format!("_{}", name.split(|c| !is_in_identifier(c)).next()?),
        None if rest.starts_with("()") || rest.starts_with("[]") => rest[..2].into(),
        None => rest.chars().take_while(|&c| "+-*/%^&|~!=<>,".contains(c)).collect(),
    };
    Some(format!("operator{symbol}"))
}

fn is_in_identifier(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn split_outside_brackets<'a>(text: &'a str, divider: &str) -> Vec<&'a str> {
    let (mut parts, mut start, mut depth) = (Vec::new(), 0, 0usize);
    for (at, c) in text.char_indices() {
        let is_angle = |before: &str| {
            !before.ends_with('-')
                && !before.trim_end_matches(['<', '>', '=']).ends_with("operator")
        };
        match c {
            '<' | '>' if !is_angle(&text[..at]) => {}
            '<' | '(' | '[' | '{' => depth += 1,
            '>' | ')' | ']' | '}' => depth = depth.saturating_sub(1),
            _ if depth == 0 && at >= start && text[at..].starts_with(divider) => {
                parts.push(&text[start..at]);
                start = at + divider.len();
            }
            _ => {}
        }
    }
    parts.push(&text[start..]);
    parts
}

/// The name without its namespaces and class.
pub(super) fn last(name: &str) -> &str {
    name.rsplit("::").next().unwrap_or(name)
}

/// The same, also for a method of Java or Python. A compiler's suffix follows no class.
fn method(name: &str) -> &str {
    let is_class =
        |path: &str| path.rsplit('.').next().is_some_and(|it| it.starts_with(char::is_uppercase));
    last(name)
        .rsplit_once('.')
        .filter(|(path, _)| is_class(path))
        .map_or(last(name), |(_, method)| method)
}

/// Where it was inlined, a C++ function that is local to its file has only the last part of its name.
pub(super) fn same(one: &str, other: &str) -> bool {
    one == other || one == last(other) || last(one) == other
}

/// Whether it belongs to a language's library, for frames that have no file to tell by.
pub(super) fn is_standard(name: &str) -> bool {
    ["std::", "core::", "alloc::", "hashbrown::", "__rust", "__rdl_", "__cxa_"]
        .iter()
        .any(|start| name.starts_with(start))
}

/// The words of `parse_row`, `parseRow` or `Parser::row`, in small letters.
fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut is_after_small) = (String::new(), false);
    for c in name.chars() {
        if !c.is_alphabetic() || (c.is_uppercase() && is_after_small) {
            spaced.push(' ');
        }
        spaced.extend(c.to_lowercase().filter(|c| c.is_alphabetic()));
        is_after_small = c.is_lowercase();
    }
    spaced.split_whitespace().map(String::from).collect()
}

pub(super) fn is_test(name: &str) -> bool {
    words(name).iter().any(|word| word.starts_with("test"))
}

/// Whether it sounds like a function that hands out memory of any size.
pub(super) fn is_allocator(name: &str) -> bool {
    ["operator_new", "xnew"].contains(&last(name))
        || has_role(name, |word| word.contains("alloc") || word.ends_with("memalign"))
}

/// Whether it sounds like one that hands out a copy.
pub(super) fn is_copier(name: &str) -> bool {
    has_role(name, |word| {
        ["dup", "duplicate", "copy", "clone", "asprintf"].iter().any(|end| word.ends_with(end))
    })
}

/// Whether a name that sounds like a wrapper's leaves no doubt. `copy_config`, `allocate_seats` and
/// `dedup` may as well keep their blocks to themselves.
pub(super) fn is_surely_wrapper(name: &str) -> bool {
    const VERBS: [&str; 7] = ["alloc", "allocate", "new", "dup", "duplicate", "copy", "clone"];
    const RAW: [&str; 7] = ["mem", "memory", "bytes", "aligned", "zeroed", "str", "string"];
    const ENDS: [&str; 8] =
        ["alloc", "memalign", "xnew", "strdup", "strndup", "wcsdup", "memdup", "asprintf"];
    let words = words(method(name));
    let is_telling = |word: &String| {
        RAW.contains(&&**word) || (word != "alloc" && ENDS.iter().any(|end| word.ends_with(end)))
    };
    // What follows `or` is about failure, as in `alloc_or_die`.
    let verb = words.iter().take_while(|word| *word != "or").last();
    words.iter().any(is_telling) || verb.is_some_and(|verb| VERBS.contains(&&**verb))
}

/// Whether a function's demangled name leaves no doubt that it is a wrapper.
pub(crate) fn only_hands_out(function: &str) -> bool {
    let name = plain(function);
    (is_allocator(&name) || is_copier(&name)) && is_surely_wrapper(&name)
}

/// `test_malloc` and `leak_copy` only use what they are named after.
fn has_role(name: &str, is_role: impl Fn(&str) -> bool) -> bool {
    let words = words(method(name));
    words.iter().any(|word| is_role(word))
        && !words.iter().any(|word| word.starts_with("test") || word.starts_with("leak"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_function_comes_to_one_name() {
        let cases = [
            ("parse_row", "parse_row"),
            (
                "shop::Cart::add(std::vector<int, std::allocator<int> > const&) const",
                "shop::Cart::add",
            ),
            ("(anonymous namespace)::name[abi:cxx11](int)", "name"),
            ("Pool<a::B>::take<int (*)(c::D)>(int)", "Pool::take"),
            ("load(int)::{lambda(a::B)#2}::operator()(a::B) const", "load::operator()"),
            ("Log::operator<<(a::B const&)", "Log::operator<<"),
            ("Ptr<T>::operator->() const", "Ptr::operator->"),
            ("Node::operator new[](unsigned long)", "Node::operator_new"),
            ("operators::Cart::~Cart()", "operators::Cart::~Cart"),
            ("<shop::Cart<u8>>::add::<fn() -> u8>", "shop::Cart::add"),
            ("shop::Cart<T>::add::{{closure}}", "shop::Cart::add"),
            ("shop::main::{closure#0}", "shop::main"),
            ("<&mut shop::Cart as core::clone::Clone>::clone", "shop::Cart::clone"),
            ("<T as alloc::string::ToString>::to_string", "alloc::string::ToString::to_string"),
            ("<[u8]>::to_vec", "core::to_vec"),
            ("_GLOBAL__sub_I_main", "[initializers]"),
            ("a#b\n\u{202e}é", "a%23b%0A%E2%80%AEé"),
            (">>(", ">>"),
        ];
        for (name, expected) in cases {
            assert_eq!(&*plain(name), expected);
        }
    }

    #[test]
    fn wrappers_are_told_by_their_own_name_and_not_their_class() {
        let is_wrapper = |name| is_allocator(name) || is_copier(name);
        for name in
            ["xmalloc", "g_strndup", "sqlite3MemRealloc", "Arena::allocate", "N::operator_new"]
        {
            assert!(is_wrapper(name) && is_surely_wrapper(name), "{name}");
        }
        assert!(["alloc_or_die", "copy_string", "Cart::clone"].into_iter().all(is_surely_wrapper));
        for name in ["copy_config", "dedup", "allocate_seats", "alloc_node"] {
            assert!(is_wrapper(name) && !is_surely_wrapper(name), "{name}");
        }
        for name in ["parse", "Allocator::report", "test_malloc", "Cart::new", "dump"] {
            assert!(!is_wrapper(name), "{name}");
        }
    }
}
