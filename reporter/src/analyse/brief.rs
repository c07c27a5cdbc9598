//! Shortens a stack to the frames that tell a reader where to look.

use super::{Frame, Label, whose};

/// The most frames in a short stack, if the user's own code comes by then.
const MOST: usize = 8;
/// The most of the user's own in a stack of managed code: native ones, and managed ones.
const MOST_NATIVE: usize = 3;
const MOST_MANAGED: usize = 5;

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
    if frames.iter().any(Frame::is_managed) {
        return mixed(frames);
    }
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

/// Keeps the innermost frame, the user's line of managed code, what that called, and its callers.
fn mixed<'a>(frames: &[Frame<'a>]) -> Vec<Line<'a>> {
    let truncated = frames.last().filter(|frame| frame.label == Label::Truncated);
    let frames = &frames[..frames.len() - usize::from(truncated.is_some())];
    let end = frames.iter().rposition(|frame| frame.is_own() && frame.is_managed());
    let runs =
        Vec::from_iter(frames[..end.map_or(frames.len(), |at| at + 1)].chunk_by(|a, b| a == b));
    let is_lead = |frame: &Frame| frame.is_managed() && (end.is_none() || frame.is_own());
    let guilty = runs.iter().position(|run| is_lead(&run[0])).unwrap_or(0);
    let called = runs[..guilty].iter().rposition(|run| !run[0].is_of_runtime());

    let (mut native, mut makers) = (0, Vec::new());
    let is_kept = Vec::from_iter(runs.iter().enumerate().map(|(at, run)| match &run[0] {
        frame if is_lead(frame) => {
            // Each maker's line and its caller, since any of them may be the user.
            let maker = if end.is_some() { whose::maker(frame) } else { "" };
            makers.push(maker);
            makers.len() <= MOST_MANAGED
                || makers.iter().filter(|&&it| it == maker).nth(2).is_none()
        }
        frame if frame.is_own() && at < guilty && native < MOST_NATIVE => {
            native += 1;
            true
        }
        _ => at == 0 || Some(at) == called,
    }));
    let mut lines = Vec::new();
    for (at, run) in runs.iter().enumerate() {
        // A gap of one frame would save no line.
        let is_alone = (1..guilty).contains(&at) && is_kept[at - 1] && is_kept[at + 1];
        match lines.last_mut() {
            _ if is_kept[at] || is_alone => lines.push(Line::Frame(run[0], run.len())),
            Some(Line::Gap(count)) => *count += run.len(),
            _ => lines.push(Line::Gap(run.len())),
        }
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
            Frame { label, code, ..Frame::UNKNOWN }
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
