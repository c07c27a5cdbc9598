//! Answers a program that asks, while it runs, whether it has lost anything, or for a report.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::sync::Arc;

use clap::ValueEnum;

use super::wants_colour;
use crate::analyse::{Left, Query, Sum, View};
use crate::collect::{Collected, Referee, Renderer, Wish};
use crate::suppress::Suppressions;
use crate::symbols::Search;
use crate::text::printable;
use crate::{Format, Report, Style, progress, render};

/// As LeakSanitizer does, it prints what it finds at once.
pub(super) fn referee(rules: Arc<Suppressions>, debug_dirs: &[PathBuf], style: Style) -> Referee {
    let search = Search::new(debug_dirs);
    let style = Style { colour: wants_colour(&io::stderr()), ..style };
    Arc::new(move |collected| {
        let captures = [progress::unseen(|| Collected::name([collected], &search))];
        let report = Report::with(&captures, 0, &rules);
        let sites = report.processes.iter().flat_map(|process| &process.sites);
        let lost = Sum::of(sites.filter(|site| site.is_leak()));
        if lost.sites > 0 {
            let mut stderr = BufWriter::new(io::stderr());
            let _ = Format::Text.render(&report, &style, &mut stderr).and_then(|()| stderr.flush());
        }
        lost.sites
    })
}

/// For `dripline_report` and `dripline_left_since`. All but the format and the views is as in `query`.
pub(super) fn renderer(
    rules: Arc<Suppressions>,
    debug_dirs: &[PathBuf],
    style: Style,
    query: Query,
) -> Renderer {
    let (search, remembering) = (Search::new(debug_dirs), Search::new(debug_dirs).remembering());
    Arc::new(move |collected, wish| {
        let name = |search| [progress::unseen(|| Collected::name([collected], search))];
        let (format, views) = match &wish {
            Wish::Report { format, views } => (format, views),
            &Wish::Left { is_closable_only } => {
                let captures = name(&remembering);
                let report = Report::with(&captures, 0, &rules);
                let left = Left::of(&report, &rules, is_closable_only);
                return render::left(&left).map_err(|error| error.to_string());
            }
        };
        let format = if format.is_empty() { Format::Text } else { choice("format", format)? };
        let query = Query { views: views_in(views, format)?, ..query.clone() };
        let captures = name(&search);
        let mut rendered = Vec::new();
        let report = Report::answer(&captures, query, &rules);
        format.render(&report, &style, &mut rendered).map_err(|error| error.to_string())?;
        Ok(rendered)
    })
}

/// Those of a list such as `--view` takes.
fn views_in(list: &str, format: Format) -> Result<Vec<View>, String> {
    let names = Vec::from_iter(list.split(',').map(str::trim).filter(|name| !name.is_empty()));
    let named = names.iter().filter(|&&name| name != "all").map(|name| choice("view", name));
    let named = named.collect::<Result<Vec<View>, _>>()?;
    if let Some(view) = named.iter().find(|&&view| !format.can_show(view)) {
        return Err(format!("that format cannot show the view {}; use text or json", view.name()));
    }
    let is_chosen = |view: &View| match names.is_empty() {
        true => *view == View::Leaks,
        false => named.contains(view) || names.contains(&"all"),
    };
    Ok(View::value_variants().iter().copied().filter(is_chosen).collect())
}

fn choice<T: ValueEnum>(noun: &str, name: &str) -> Result<T, String> {
    T::from_str(name, false).map_err(|_| {
        let all = T::value_variants().iter().filter_map(T::to_possible_value);
        let all = Vec::from_iter(all.map(|value| value.get_name().to_owned()));
        format!("there is no {noun} `{}`; the known ones are {}", printable(name), all.join(", "))
    })
}
