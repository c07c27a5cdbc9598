//! Shortens a stack to the frames that tell a reader where to look.

use super::{Frame, Label};

/// The most frames in a short stack, if the user's own code comes by then.
const MOST: usize = 8;

#[derive(Debug, PartialEq)]
pub(crate) enum Line<'a> {
    /// A frame, and how many times in a row it stands there.
    Frame(Frame<'a>, usize),
    /// Frames left out.
    Gap(usize),
}

impl Line<'_> {
    fn frames(&self) -> usize {
        let (Self::Frame(_, count) | Self::Gap(count)) = self;
        *count
    }

    fn is_own(&self) -> bool {
        matches!(self, Self::Frame(frame, _) if frame.is_own())
    }
}

/// Folds recursion, keeps both ends of each run of library frames, and drops the start-up code.
pub(crate) fn brief<'a>(frames: &[Frame<'a>]) -> Vec<Line<'a>> {
    let truncated = frames.last().filter(|frame| frame.label == Label::Truncated);
    let has_own = frames.iter().any(Frame::is_own);
    let end = match (frames.iter().rposition(Frame::is_own), truncated) {
        (Some(outermost_own), None) => outermost_own + 1,
        _ => frames.len() - usize::from(truncated.is_some()),
    };
    // Rust's `main` is a generated one, outside the user's own.
    let end = frames[..end]
        .iter()
        .rposition(|frame| matches!(frame.label, Label::Function(name) if name.ends_with("::main")))
        .map_or(end, |main| main + 1);

    let mut lines = Vec::new();
    for run in frames[..end].chunk_by(|a, b| a.is_own() == b.is_own()) {
        match run {
            [first, middle @ .., last] if has_own && !first.is_own() && middle.len() > 1 => {
                lines.extend([
                    Line::Frame(*first, 1),
                    Line::Gap(middle.len()),
                    Line::Frame(*last, 1),
                ]);
            }
            _ => lines
                .extend(run.chunk_by(|a, b| a == b).map(|same| Line::Frame(same[0], same.len()))),
        }
    }
    if lines.len() > MOST + 1 {
        let kept = lines[..MOST].iter().rposition(Line::is_own).map_or(MOST, |own| own + 1);
        let left_out = lines.drain(kept..).map(|line| line.frames()).sum();
        lines.push(Line::Gap(left_out));
    }
    lines.extend(truncated.map(|frame| Line::Frame(*frame, 1)));
    lines
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::capture::Module;

    /// Capital letters are the program's functions, small ones libc's, and `!` a failed walk.
    fn shorten(stack: &str) -> String {
        let module = |path: &str| Module { path: path.into(), build_id: None, problem: None };
        let (program, libc) = (module("/srv/app"), module("/usr/lib/libc.so.6"));
        let frames = Vec::from_iter(stack.split(' ').map(|name| {
            let module = if name < "a" { &program } else { &libc };
            let (label, code) = if name == "!" {
                (Label::Truncated, None)
            } else {
                (Label::Function(name), Some((module, 0)))
            };
            Frame {
                label,
                language: wire::Language::Native,
                symbol: None,
                file: None,
                line: None,
                code,
                is_inlined: false,
                callee: None,
            }
        }));
        let word = |line| match line {
            Line::Frame(frame, 1) => frame.label.to_string(),
            Line::Frame(frame, count) => format!("{}x{count}", frame.label),
            Line::Gap(count) => format!("({count})"),
        };
        Vec::from_iter(brief(&frames).into_iter().map(word)).join(" ")
    }

    #[test]
    fn library_runs_keep_their_ends_and_start_up_code_goes() {
        assert_eq!(shorten("a b c d e A B x y"), "a (3) e A B");
    }

    #[test]
    fn recursion_is_one_line() {
        assert_eq!(shorten("A B B B B C"), "A Bx4 C");
    }

    #[test]
    fn a_long_stack_says_how_much_is_left_out_and_that_it_was_truncated() {
        assert_eq!(shorten("A B C D E F G H I J K !"), "A B C D E F G H (3) [truncated]");
    }

    #[test]
    fn a_stack_without_own_code_keeps_its_innermost_frames() {
        assert_eq!(shorten("a b c d e f g h i j"), "a b c d e f g h (2)");
    }
}
