//! Has inferno draw folded lines, as an SVG that zooms and searches by a script of its own.

use std::io::{self, Write};

use inferno::flamegraph::color::{BackgroundColor, Color, PaletteMap};
use inferno::flamegraph::{self, Options, TextTruncateDirection};
use wire::Language;

use super::Graph;
use super::lines::{Look, Names, Path, Weights, add_to, literal};
use crate::render::{Weight, names};

/// The least part of the whole that a frame has.
const LEAST_SHARE: f64 = 0.0005;
/// About what fits in one line of the picture.
const MOST_CHARACTERS: usize = 165;

/// The hues of the HTML report: strong for the user's own code, and pale for the rest.
fn colour(look: Look) -> Color {
    let [r, g, b] = match look {
        Look::Pseudo => [0xd8, 0xdb, 0xe0],
        Look::Code(Language::Native, true) => [0xf0, 0xa8, 0x30],
        Look::Code(Language::Native, false) => [0xf8, 0xdf, 0xb0],
        Look::Code(Language::Java, true) => [0x35, 0xb8, 0x94],
        Look::Code(Language::Java, false) => [0xb4, 0xe2, 0xd5],
        Look::Code(Language::Python, true) => [0x6c, 0xb4, 0xf5],
        Look::Code(Language::Python, false) => [0xc8, 0xe2, 0xfb],
    };
    Color { r, g, b }
}

/// Sorted lines, in which the frames that are too narrow to see have become `other` under their callers.
fn pruned(lines: &[(Path, Weights)], other: u32) -> Vec<(Path, Weights)> {
    let width = |lines: &[(Path, Weights)]| {
        lines.iter().flat_map(|it| it.1).map(|it| it as f64).sum::<f64>()
    };
    let (least, mut kept, mut open) = (width(lines) * LEAST_SHARE, Vec::new(), vec![(lines, 0)]);
    while let Some((lines, depth)) = open.pop() {
        let mut narrow = [0; 2];
        for same in lines.chunk_by(|one, other| one.0.get(depth) == other.0.get(depth)) {
            match same {
                [line] if line.0.len() == depth => kept.push(line.clone()),
                _ if width(same) >= least => open.push((same, depth + 1)),
                _ => same.iter().for_each(|&(_, weights)| add_to(&mut narrow, weights)),
            }
        }
        kept.extend(
            (narrow != [0; 2]).then(|| ([&lines[0].0[..depth], &[other]].concat(), narrow)),
        );
    }
    kept
}

pub(super) fn write(
    graph: &Graph,
    mut names: Names,
    lines: Vec<(Path, Weights)>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let lines = pruned(&lines, names.index("[other]", Look::Pseudo));
    // inferno's sums must not overflow, and a declared resource can have any size.
    let most = i64::MAX as u64 / 2 / lines.len().max(1) as u64;
    let mut lines = Vec::from_iter(lines.iter().map(|(path, weights)| {
        match (names.join(path), weights.map(|weight| weight.min(most))) {
            // The width is the second number, and the colour its excess over the first. So what
            // has gone is drawn too, and the colour is the net change.
            (path, [gone, new]) if graph.is_differential => {
                format!("{path} {} {}", 2 * gone, gone + new)
            }
            (path, [_, weight]) => format!("{path} {weight}"),
        }
    }));
    let mut palette = PaletteMap::default();
    names.0.iter().for_each(|(name, &look)| _ = palette.insert(name, colour(look)));
    palette.insert("", colour(Look::Pseudo));

    let key = match graph.is_differential {
        true => "Width is what came or went; red grew and blue shrank",
        false => "Orange is native, green Java and blue Python; pale is a library's",
    };
    let notes = graph.notes.iter().map(String::as_str).chain([key]);
    let subtitle = Vec::from_iter(notes.map(literal)).join(" · ").replace('；', ";");
    let mut options = Options::default();
    options.title = literal(&names::clip(&graph.title, 100));
    options.subtitle = Some(names::clip(&subtitle, MOST_CHARACTERS));
    options.count_name = if graph.weight == Weight::Count { "blocks" } else { "bytes" }.into();
    options.bgcolors = Some(BackgroundColor::Flat(Color { r: 0xf6, g: 0xf7, b: 0xf9 }));
    options.text_truncate_direction = TextTruncateDirection::Right;
    options.palette_map = Some(&mut palette);
    if lines.is_empty() {
        // inferno takes no lines for an error, so one is drawn that has no width.
        options.title += " — nothing to draw";
        (lines, options.min_width) = (vec!["nothing 1".into()], 200.0);
    }
    flamegraph::from_lines(&mut options, lines.iter().map(String::as_str), out)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn narrow_frames_stay_in_their_callers_as_other() {
        let lines = [
            (vec![0], 5),
            (vec![0, 1, 2], 9000),
            (vec![0, 2], 1),
            (vec![0, 3, 1], 2),
            (vec![1], 3),
        ];
        let mut kept = pruned(&lines.map(|(path, weight)| (path, [0, weight])), 9);
        kept.sort();
        let expected = [(vec![0], 5), (vec![0, 1, 2], 9000), (vec![0, 9], 3), (vec![9], 3)];
        assert_eq!(kept, expected.map(|(path, weight)| (path, [0, weight])));
    }
}
