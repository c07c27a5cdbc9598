//! The lines of `dripline top`: on a terminal's screen, or plain.

use anstyle::Style as Ink;
use wire::Bytes;

use super::sparkline::{BARS, sparkline};
use super::table::Column::{Left, Right};
use super::table::Table;
use super::units::{duration, number, size};
use super::{Style, growth, names, text};
use crate::analyse::{Board, Ranking, Row, callers, telling};
use crate::text::{command_line, file_name, printable};

const KEYS: &str =
    "q quit  ↑↓ select  g b r sort  o ops  / search  s snapshot  d diff  w dump  W scan  p pause";
const CHART_LINES: usize = 4;
/// What a chart's scale takes of its width.
const SCALE_WIDTH: usize = 13;

/// What the user has chosen to see.
pub(crate) struct Choice {
    pub(crate) ranking: Ranking,
    pub(crate) by_op: bool,
    pub(crate) search: String,
    pub(crate) is_typing: bool,
    /// An index into the rows.
    pub(crate) selected: usize,
    /// What has come of the last key.
    pub(crate) message: String,
}

/// The heading, and the first `most` rows.
pub(crate) fn plain(board: &Board, rows: &[Row], choice: &Choice, most: usize) -> Vec<String> {
    let mut lines = heading(board);
    lines.extend(table(board, &rows[..rows.len().min(most)], choice).lines());
    lines
}

/// As many lines as the screen has, each cut to its width.
pub(crate) fn screen(
    board: &Board,
    rows: &[Row],
    choice: &Choice,
    (height, width): (usize, usize),
) -> Vec<String> {
    let paint = |ink: Ink, line: &str| format!("{ink}{line}{ink:#}");
    let mut lines = heading(board);
    lines[0] = paint(Ink::new().bold(), &lines[0]);
    if height >= 24 {
        lines.extend(charts(board, width.saturating_sub(SCALE_WIDTH)));
    }
    // The rest is for the table's head, its rows, the pane's head, its frames, and the last line.
    let room = height.saturating_sub(lines.len() + 3);
    let (shown, frames) = ((room * 3 / 5).max(1), room - (room * 3 / 5).min(room));
    let first = (choice.selected + 1).saturating_sub(shown).min(rows.len());
    let table = table(board, &rows[first..rows.len().min(first + shown)], choice);
    let end = lines.len() + 1 + shown;
    lines.extend(table.lines().enumerate().map(|(index, line)| match index {
        0 => paint(Ink::new().underline(), &line),
        _ if first + index - 1 == choice.selected => {
            paint(Ink::new().invert(), &format!("{line:width$}"))
        }
        _ => line,
    }));
    lines.resize(end, String::new());
    lines.extend(pane(board, rows.get(choice.selected), choice).into_iter().take(1 + frames));
    lines.resize(height.saturating_sub(1), String::new());
    lines.push(match choice {
        Choice { is_typing: true, search, .. } => format!("/{}", printable(search)),
        Choice { message, .. } if !message.is_empty() => {
            paint(Ink::new().bold(), &printable(message))
        }
        _ => paint(Ink::new().dimmed(), KEYS),
    });
    lines.iter().map(|line| console::truncate_str(line, width, "").into()).collect()
}

fn heading(board: &Board) -> Vec<String> {
    let process = board.process.process;
    let command = names::clip(&printable(&command_line(&process.command)), 60);
    let marks = [(process.is_attached, ", attached"), (process.is_paused(), ", paused")];
    let marks =
        String::from_iter(marks.into_iter().filter_map(|(holds, mark)| holds.then_some(mark)));
    let sample = process
        .sampling
        .map(|it| format!(", estimates from a block in every {}", size(it.interval)));
    let levels = board
        .process
        .resources()
        .map(|it| format!("{} {}", printable(&it.name), size(it.totals.live_bytes)));
    let resident =
        resident(board).last().map(|&(_, bytes)| format!("resident {}", size(Bytes(bytes))));
    let mut lines = vec![
        format!(
            "{command} (pid {}), tracked for {}{marks}{}",
            process.pid,
            duration(process.seconds()),
            sample.unwrap_or_default()
        ),
        Vec::from_iter(levels.chain(resident)).join(", "),
    ];
    let reason = board.process.capture.incomplete_reasons.first();
    lines.extend(reason.map(|reason| format!("incomplete: {}", printable(reason))));
    lines
}

fn resident(board: &Board) -> Vec<(f64, u64)> {
    board.process.memory().sampled.map(|it| it.resident.points).unwrap_or_default()
}

/// Live bytes from 0 to their highest, and resident memory from its least to its most.
fn charts(board: &Board, width: usize) -> Vec<String> {
    let seconds = board.process.process.seconds();
    let columns = |points: &[(f64, u64)]| {
        Vec::from_iter((1..=width).map(|column| {
            let later =
                points.partition_point(|&(at, _)| at <= seconds * column as f64 / width as f64);
            points.get(later.saturating_sub(1)).map_or(0, |&(_, bytes)| bytes)
        }))
    };
    let (name, levels) =
        board.levels.as_ref().map_or(("", Vec::new()), |(name, it)| (*name, columns(it)));
    let most = levels.iter().copied().max().unwrap_or(0);
    let scaled = |label: &str, line: String| {
        format!("{:>1$} {line}", names::clip(label, SCALE_WIDTH - 1), SCALE_WIDTH - 1)
    };
    let mut lines = Vec::from_iter((0..CHART_LINES).rev().map(|line| {
        let bar = |&level: &u64| {
            let steps = (level as f64 / most.max(1) as f64 * (CHART_LINES * BARS.len()) as f64)
                .ceil() as usize;
            steps
                .checked_sub(line * BARS.len() + 1)
                .map_or(' ', |step| BARS[step.min(BARS.len() - 1)])
        };
        let label = match line {
            0 => printable(name).into(),
            _ if line == CHART_LINES - 1 => size(Bytes(most)),
            _ => String::new(),
        };
        scaled(&label, levels.iter().map(bar).collect())
    }));
    lines.push(scaled("resident", sparkline(&columns(&resident(board)))));
    lines
}

fn table(board: &Board, rows: &[Row], choice: &Choice) -> Table {
    let title =
        |ranking, name: &str| format!("{name}{}", if ranking == choice.ranking { "▾" } else { "" });
    let is_diff = choice.ranking == Ranking::Change;
    let titles = [
        if is_diff {
            title(Ranking::Change, "SINCE SNAPSHOT")
        } else {
            title(Ranking::Growth, "GROWTH")
        },
        title(Ranking::Bytes, "LIVE"),
        "BLOCKS".into(),
        title(Ranking::Rate, "ALLOCATED"),
    ];
    let columns = [Left("")].into_iter().chain(titles.iter().map(|it| Right(it)));
    let mut table =
        Table::new(columns.chain([Left("KIND"), Left(if choice.by_op { "OP" } else { "SITE" })]));
    let pace = |bytes: f64| if bytes.abs() < 1.0 { "0".into() } else { growth::rate(bytes.abs()) };
    for row in rows {
        let sign = ["-", "", "+"][usize::from(row.pace > -1.0) + usize::from(row.pace >= 1.0)];
        table.row([
            if row.grows { "▲" } else { " " }.into(),
            if is_diff {
                super::units::signed_size(row.change)
            } else {
                format!("{sign}{}", pace(row.pace))
            },
            size(row.alive.bytes),
            number(row.alive.blocks),
            pace(row.rate),
            row.resource.into(),
            if choice.by_op { row.op.unwrap_or_default().into() } else { place(board, row) },
        ]);
    }
    table
}

/// The function that tells the most of a site, with its line and the site's op.
fn place(board: &Board, row: &Row) -> String {
    let frames = board.frames(row);
    let Some(frame) = telling(callers(&frames)) else { return "[no stack]".into() };
    let line =
        frame.file.zip(frame.line).map(|(file, line)| format!("  {}:{line}", file_name(file)));
    let op = row.op.map(|op| format!("  in op {op}"));
    names::function(&frame.label.to_string()) + &line.unwrap_or_default() + &op.unwrap_or_default()
}

fn pane(board: &Board, row: Option<&Row>, choice: &Choice) -> Vec<String> {
    let search = Some(&choice.search)
        .filter(|it| !it.is_empty())
        .map(|it| format!(" with \"{}\"", printable(it)));
    let search = search.unwrap_or_default();
    let Some(row) = row else {
        return vec![format!("── nothing{search} is alive or being allocated")];
    };
    let (which, grows) = (
        if choice.by_op { "its largest site," } else { "site" },
        if row.grows { ", which keeps growing" } else { "" },
    );
    let mut lines = vec![format!("── {which} {}{search}{grows}", row.id)];
    lines.extend(text::stack(&board.frames(row), &Style::default()).lines().map(String::from));
    lines
}
