//! What each key does.

use console::Key;

use crate::analyse::Ranking;
use crate::control::Depth;
use crate::render::top::Choice;

/// How many rows Page Up and Page Down move by.
const PAGE: usize = 10;

/// What is left to do about a key.
#[derive(Clone, Copy)]
pub(super) enum Wish {
    None,
    Quit,
    /// Other rows are to be shown.
    Rows,
    Snapshot,
    Dump(Depth),
    PauseOrResume,
}

pub(super) fn press(key: Key, choice: &mut Choice, has_snapshot: bool) -> Wish {
    choice.message.clear();
    let moved = match key {
        Key::Char('k' | 'j') if choice.is_typing => None,
        Key::ArrowUp | Key::Char('k') => Some(choice.selected.saturating_sub(1)),
        Key::ArrowDown | Key::Char('j') => Some(choice.selected + 1),
        Key::PageUp => Some(choice.selected.saturating_sub(PAGE)),
        Key::PageDown => Some(choice.selected + PAGE),
        Key::Home => Some(0),
        Key::End => Some(usize::MAX),
        _ => None,
    };
    if let Some(row) = moved {
        choice.selected = row;
        return Wish::None;
    }
    match key {
        Key::CtrlC => return Wish::Quit,
        Key::Escape => (choice.search, choice.is_typing) = Default::default(),
        Key::Enter if choice.is_typing => choice.is_typing = false,
        Key::Backspace if choice.is_typing => _ = choice.search.pop(),
        Key::Char(typed) if choice.is_typing && !typed.is_control() => choice.search.push(typed),
        Key::Char('/') => (choice.search, choice.is_typing) = (String::new(), true),
        Key::Char('g') => choice.ranking = Ranking::Growth,
        Key::Char('b') => choice.ranking = Ranking::Bytes,
        Key::Char('r') => choice.ranking = Ranking::Rate,
        Key::Char('d') if choice.ranking == Ranking::Change => choice.ranking = Ranking::Growth,
        Key::Char('d') if has_snapshot => choice.ranking = Ranking::Change,
        Key::Char('d') => choice.message = "there is no snapshot yet; s takes one".into(),
        Key::Char('o') | Key::Tab => choice.by_op = !choice.by_op,
        Key::Char('q') => return Wish::Quit,
        Key::Char('s') => return Wish::Snapshot,
        Key::Char('w') => return Wish::Dump(Depth::Plain),
        Key::Char('W') => return Wish::Dump(Depth::Scanned),
        Key::Char('p') => return Wish::PauseOrResume,
        _ => return Wish::None,
    }
    choice.selected = 0;
    Wish::Rows
}
