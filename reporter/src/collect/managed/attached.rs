//! Reads the text of a stack that a program attaches to a resource (see `docs/api.md`).

use wire::Language;

use crate::collect::tree::Source;

/// Frames further out are left off.
pub(super) const MOST_FRAMES: usize = 256;
/// A name is cut to this many bytes.
const MAX_NAME: usize = 1024;

/// A function, its file, and its line.
type Parsed<'a> = (&'a str, &'a str, Option<u32>);

/// Its frames, innermost first. There is at least one.
pub(super) fn frames(text: &str, language: Language) -> Vec<Source> {
    let lines = text.split(['\n', '\r']).map(|line| line.trim_start_matches('\u{feff}').trim());
    let lines = Vec::from_iter(lines.filter(|line| !line.is_empty()));
    let is_trace = lines.iter().any(|line| line.starts_with("at "));
    // The message of a Java exception may quote a traceback.
    let may_be_traceback = !is_trace || language != Language::Java;
    let mut frames = if may_be_traceback && lines.iter().any(|it| python_frame(it).is_some()) {
        traceback(&lines)
    } else if is_trace {
        stack_trace(&lines)
    } else {
        lines.iter().map(|line| plain_frame(line)).collect()
    };
    frames.extend(frames.is_empty().then_some(("", "", None)));
    frames.into_iter().map(|frame| source(frame, language)).collect()
}

/// Of several tracebacks, that of the exception that was raised last. Of `faulthandler`'s, the first.
fn traceback<'a>(lines: &[&'a str]) -> Vec<Parsed<'a>> {
    let frames = |lines: &[&'a str]| Vec::from_iter(lines.iter().filter_map(|it| python_frame(it)));
    let is_heading = |line: &&str| line.contains("(most recent call ");
    let mut parts = lines.split(is_heading).map(frames).filter(|frames| !frames.is_empty());
    if lines.iter().any(|line| line.ends_with("(most recent call first):")) {
        return parts.next().unwrap_or_default();
    }
    parts.next_back().into_iter().flatten().rev().collect()
}

/// `File "shop.py", line 12, in add`
fn python_frame(line: &str) -> Option<Parsed<'_>> {
    let (file, rest) = line.strip_prefix("File \"")?.rsplit_once("\", line ")?;
    let (number, function) = rest.split_once(" in ").unwrap_or((rest, ""));
    Some((function, file, number.trim_end_matches(',').parse().ok()))
}

/// The lines with `at`, up to those of another exception.
fn stack_trace<'a>(lines: &[&'a str]) -> Vec<Parsed<'a>> {
    let is_other = |line: &str| line.starts_with("Caused by:") || line.starts_with("Suppressed:");
    let own = lines.iter().skip_while(|it| !it.starts_with("at ")).take_while(|it| !is_other(it));
    own.filter_map(|line| line.strip_prefix("at ")).map(plain_frame).collect()
}

/// `function`, `function (file)` or `function (file:line)`.
fn plain_frame(text: &str) -> Parsed<'_> {
    // Loggers add the jar, as in `a.B.c(B.java:12) ~[a.jar:1.0]`.
    let end = text.rfind(") ").filter(|_| text.ends_with(']')).map_or(text.len(), |at| at + 1);
    let parts = text[..end].strip_suffix(')').and_then(|rest| {
        rest.split_once(" (").or_else(|| rest.rsplit_once('(').filter(|it| is_place(it.1)))
    });
    let Some((function, place)) = parts else { return (text, "", None) };
    let numbered = |place| {
        let (file, line) = str::rsplit_once(place, ':')?;
        Some((file, line.parse().ok()?))
    };
    match numbered(place) {
        // A second number is a column.
        Some((file, line)) => {
            let (file, line) = numbered(file).unwrap_or((file, line));
            (function, file, Some(line))
        }
        None if NO_FILE.contains(&place) => (function, "", None),
        None => (function, place, None),
    }
}

const NO_FILE: [&str; 2] = ["Native Method", "Unknown Source"];

/// Else it is a function's parameters.
fn is_place(text: &str) -> bool {
    let has_line = text.rsplit_once(':').is_some_and(|(_, line)| line.parse::<u32>().is_ok());
    has_line || NO_FILE.contains(&text) || (text.contains('.') && !text.contains([' ', ',']))
}

fn source((function, file, line): Parsed, language: Language) -> Source {
    let cut = |name: &str| Box::from(&name[..name.floor_char_boundary(MAX_NAME)]);
    let (mut function, file) = (function.trim(), file.trim());
    let mut folders = String::new();
    if language == Language::Java {
        // A loader and a module may stand before the class, and a hidden class ends in `/0x…`.
        let is_name = |at: &usize| !function[at + 1..].starts_with(|c: char| c.is_ascii_digit());
        let start = function.match_indices('/').map(|(at, _)| at).rfind(is_name);
        function = &function[start.map_or(0, |at| at + 1)..];
        if let Some(package) = function.rsplitn(3, '.').nth(2).filter(|_| !file.contains('/')) {
            folders = package.replace('.', "/") + "/";
        }
    }
    Source {
        language,
        function: cut(if function.is_empty() { "[unknown code]" } else { function }),
        file: (!file.is_empty() && !NO_FILE.contains(&file)).then(|| cut(&(folders + file))),
        line: line.filter(|&line| line != 0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str, language: Language) -> Vec<String> {
        let show = |Source { function, file, line, .. }| {
            format!("{function}|{}|{}", file.unwrap_or_default(), line.unwrap_or(0))
        };
        frames(text, language).into_iter().map(show).collect()
    }

    #[test]
    fn a_plain_line_may_lack_its_file_or_its_line() {
        let text = "\u{feff}add (my (old)/cart.lua:12)\r\n\r\n  fill (cart.lua)\rCart::add(int)\n\
            run(a.js:3:14)\n";
        assert_eq!(
            read(text, Language::Native),
            ["add|my (old)/cart.lua|12", "fill|cart.lua|0", "Cart::add(int)||0", "run|a.js|3"]
        );
    }

    #[test]
    fn a_java_trace_gives_the_frames_of_its_first_exception_with_their_folders() {
        let text = "java.lang.Throwable: here (A.java:1)
            \tat java.base@21/java.util.zip.Inflater.init(Native Method)
            \tat app//com.shop.Cart$Row.<init>(Cart.java:12) ~[shop.jar:1.0]
            \tat com.shop.Cart$$Lambda/0x0001.run(Unknown Source)
            \tat Main.main(Main.java:3)
            Caused by: java.lang.Error
            \tat Other.call(Other.java:4)";
        assert_eq!(
            read(text, Language::Java),
            [
                "java.util.zip.Inflater.init||0",
                "com.shop.Cart$Row.<init>|com/shop/Cart.java|12",
                "com.shop.Cart$$Lambda/0x0001.run||0",
                "Main.main|Main.java|3"
            ]
        );
    }

    #[test]
    fn a_python_traceback_is_turned_round_unless_it_says_that_it_is_already() {
        let last = r#"Traceback (most recent call last):
              File "old.py", line 1, in cause
            During handling of the above exception, another exception occurred:
            Traceback (most recent call last):
              File "/srv/a.py", line 9, in <module>
                at = load(x)
              File "/srv/a.py", line 4, in load
            KeyError: 1"#;
        let first = r#"Stack (most recent call first):
              File "/srv/a.py", line 4 in load
              File "/srv/a.py", line 9 in <module>"#;
        for text in [last, first] {
            assert_eq!(read(text, Language::Python), ["load|/srv/a.py|4", "<module>|/srv/a.py|9"]);
        }
    }

    #[test]
    fn a_text_of_no_frames_still_has_its_owner() {
        assert_eq!(read("\u{feff}\u{2003}", Language::Python), ["[unknown code]||0"]);
    }
}
