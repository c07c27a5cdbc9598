//! The options that choose the views.

use anyhow::{Result, bail};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};

use super::Shown;
use crate::analyse::{Filter, Query, View};
use crate::render::Format;

const VIEWS: &str = "Views";

#[derive(Args)]
pub(crate) struct Viewing {
    /// What to show (repeatable, or separated by commas)
    #[arg(long, value_name = "VIEW", env = "DRIPLINE_VIEW", value_delimiter = ',', default_value = "leaks", value_parser = view(), help_heading = VIEWS)]
    view: Vec<Choice>,
}

/// `None` is `all`.
#[derive(Clone, Copy)]
struct Choice(Option<View>);

fn view() -> impl TypedValueParser<Value = Choice> {
    let all = PossibleValue::new("all").help("Every view that the format can show");
    let views = View::value_variants().iter().filter_map(View::to_possible_value);
    PossibleValuesParser::new(views.chain([all]))
        .map(|name| Choice(View::from_str(&name, false).ok()))
}

impl Viewing {
    pub(crate) fn query(&self, shown: &Shown, filter: Filter) -> Query {
        let is_chosen = |view: &View| self.view.iter().any(|it| it.0.is_none_or(|it| it == *view));
        let views = View::value_variants().iter().copied().filter(is_chosen).collect();
        Query { views, filter, samples: shown.samples }
    }

    /// Refuses a view that the main report cannot show.
    pub(crate) fn check(&self, format: Format) -> Result<()> {
        let mut named = self.view.iter().filter_map(|choice| choice.0);
        let Some(view) = named.find(|&view| !format.can_show(view)) else { return Ok(()) };
        let able = Format::value_variants().iter().filter(|format| format.can_show(view));
        let name = |format: &Format| format!("{format:?}").to_lowercase();
        bail!(
            "{} cannot show the view {}; use one of {}, or --view leaks",
            name(&format),
            view.name(),
            Vec::from_iter(able.map(name)).join(", ")
        )
    }

    /// A file beside the main report takes the views that it can show, and there must be one.
    pub(crate) fn check_file(&self, format: Format, query: &Query) -> Result<()> {
        let has_any = query.views.iter().any(|&view| format.can_show(view));
        if has_any { Ok(()) } else { self.check(format) }
    }
}
