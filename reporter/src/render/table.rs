//! Plain text in columns.

use unicode_width::UnicodeWidthStr;

use crate::text::printable;

/// A column's title, and the side that its cells keep to.
#[derive(Clone, Copy)]
pub(super) enum Column<'a> {
    Left(&'a str),
    Right(&'a str),
}

pub(super) struct Table {
    is_left: Vec<bool>,
    /// The titles first.
    rows: Vec<Vec<String>>,
}

impl Table {
    pub(super) fn new<'a>(columns: impl IntoIterator<Item = Column<'a>>) -> Self {
        let (is_left, titles) = columns
            .into_iter()
            .map(|column| match column {
                Column::Left(title) => (true, printable(title).into_owned()),
                Column::Right(title) => (false, printable(title).into_owned()),
            })
            .unzip();
        Self { is_left, rows: vec![titles] }
    }

    /// Cells may hold users' text, and so no colour codes.
    pub(super) fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        self.rows.push(cells.into_iter().map(|cell| printable(cell.as_ref()).into()).collect());
    }

    /// The titles, then each row.
    pub(super) fn lines(&self) -> impl Iterator<Item = String> {
        let widths = Vec::from_iter((0..self.is_left.len()).map(|column| {
            let cells = self.rows.iter().filter_map(|row| row.get(column));
            cells.map(|cell| cell.width()).max().unwrap_or(0)
        }));
        self.rows.iter().map(move |row| {
            let cells = row.iter().zip(&widths).zip(&self.is_left).map(|((cell, width), left)| {
                let pad = " ".repeat(width - cell.width());
                if *left { format!("{cell}{pad}") } else { format!("{pad}{cell}") }
            });
            Vec::from_iter(cells).join("  ").trim_end().into()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_whatever_their_cells_hold() {
        let mut table = Table::new([Column::Left("op"), Column::Right("n"), Column::Left("note")]);
        table.row(["注文", "1,000", ""]);
        table.row(["a\nb", "7", "x"]);
        assert_eq!(
            Vec::from_iter(table.lines()),
            ["op        n  note", "注文  1,000", "a\\nb      7  x"]
        );
    }
}
