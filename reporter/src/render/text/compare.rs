//! Two runs side by side.

use std::io;

use super::{FAINT, Page, STRONG, SUCCESS, WARNING};
use crate::analyse::{Comparison, Figures, GrowthPair, ResourcePair, SitePair, Trend};
use crate::capture::Amount;
use crate::render::growth::rate;
use crate::render::table::Column::{Left, Right};
use crate::render::table::Table;
use crate::render::units::{count, number, signed_size, size};
use crate::text::printable;

/// Those of [`Figures::all`].
const FIGURES: [&str; 4] = ["lost", "alive at the end", "alive at the peak", "allocated in all"];

impl<'r> Page<'_, 'r> {
    pub(super) fn comparison(&mut self, comparison: &Comparison<'_, 'r>) -> io::Result<()> {
        let [before, after] = comparison.names.each_ref().map(|name| self.paint(STRONG, name));
        self.paragraph(format_args!("dripline: from {before} to {after}"))?;
        comparison.growth.iter().try_for_each(|growth| self.growth_pairs(growth))?;
        for resource in &comparison.resources {
            self.resource_pair(resource, comparison.known)?;
        }
        let [has_lost, _, has_past, _] = comparison.known;
        if !has_lost {
            self.paragraph("What is lost is not compared, since a process was not scanned.")?;
        }
        if !has_past {
            self.paragraph("Only the end is compared, since a capture is from an older dripline.")?;
        }
        Ok(())
    }

    fn growth_pairs(&mut self, pairs: &[GrowthPair<'_, 'r>]) -> io::Result<()> {
        let [before, after] =
            [0, 1].map(|side| pairs.iter().filter(|it| it.bytes_per_second[side] > 0.0).count());
        writeln!(self.out, "sites that keep growing: {before} → {after}")?;
        for (rank, pair) in (1..).zip(self.top(pairs).0) {
            let GrowthPair { finding, bytes_per_second } = pair;
            let [before, after] =
                bytes_per_second.map(|it| if it > 0.0 { rate(it) } else { "nothing".into() });
            let (resource, name) =
                (printable(finding.resource), self.site_name(finding.id, finding.op));
            self.paragraph(format_args!("{rank}. {resource} grows by {before} → {after}  {name}"))?;
            self.stack(&finding.frames, "")?;
        }
        Ok(())
    }

    fn resource_pair(&mut self, pair: &ResourcePair<'_, 'r>, known: [bool; 4]) -> io::Result<()> {
        if pair.sites.is_empty() {
            let (name, sites) = (printable(pair.name), count(pair.same, "site"));
            return self.paragraph(format_args!("{name}: the same in both runs, at {sites}"));
        }
        let titles = ["before", "blocks", "after", "blocks", "change"].map(Right);
        let mut table = Table::new([Left(pair.name)].into_iter().chain(titles));
        let [before, after] = pair.totals.map(Figures::all);
        let is_shown = |&index: &usize| known[index] && (index > 0 || pair.name == "heap");
        for index in (0..FIGURES.len()).filter(is_shown) {
            let cells =
                [before[index], after[index]].map(|it| [size(it.size()), number(it.count())]);
            let change = signed_size((after[index] - before[index]).bytes);
            table.row([FIGURES[index].into()].into_iter().chain(cells.concat()).chain([change]));
        }
        writeln!(self.out)?;
        self.table(&table)?;

        let (shown, rest) = self.top(&pair.sites);
        (1..).zip(shown).try_for_each(|(rank, site)| self.site_pair(rank, site))?;
        let more = (!rest.is_empty()).then(|| {
            format!(
                "… and {} that changed (--top 0 shows all). ",
                count(rest.len() as u64, "more site")
            )
        });
        let same = count(pair.same, "site");
        self.paragraph(format_args!("{}The same in both runs: {same}.", more.unwrap_or_default()))
    }

    fn site_pair(&mut self, rank: usize, site: &SitePair<'_, 'r>) -> io::Result<()> {
        let trend = match site.trend() {
            Trend::New => self.paint(WARNING, "new"),
            Trend::More => self.paint(WARNING, "more"),
            Trend::Less => self.paint(SUCCESS, "less"),
            Trend::Gone => self.paint(SUCCESS, "gone"),
        };
        let (leading, amounts) = site.leading();
        let former = site.former_id.map(|id| format!(", was {id}")).unwrap_or_default();
        let name = self.site_name(site.id, site.op) + &self.paint(FAINT, former);
        let line = figure(leading, amounts);
        self.paragraph(format_args!("{rank}. {trend}: {line}  {name}"))?;
        self.stack(&Vec::from_iter(site.frames()), "")?;
        let ([before, after], mut last) = (site.figures.map(Figures::all), amounts);
        for index in leading + 1..FIGURES.len() {
            let amounts = [before[index], after[index]];
            if amounts[0] != amounts[1] && amounts != std::mem::replace(&mut last, amounts) {
                self.aside(figure(index, amounts))?;
            }
        }
        Ok(())
    }
}

/// "96 bytes in 2 blocks → nothing lost"
fn figure(index: usize, amounts: [Amount; 2]) -> String {
    let [before, after] = amounts.map(|amount| match amount.is_empty() {
        true => "nothing".into(),
        false => format!("{} in {}", size(amount.size()), count(amount.count(), "block")),
    });
    format!("{before} → {after} {}", FIGURES[index])
}
