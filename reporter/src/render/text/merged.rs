//! The sites of several captures, added up by id.

use std::io;

use super::{Page, STRONG};
use crate::analyse::{Merged, Report};
use crate::capture::Kind;
use crate::render::growth::rate;
use crate::render::units::{count, error};
use crate::text::printable;

/// How many hosts a site names.
const HOSTS: usize = 3;

impl<'r> Page<'_, 'r> {
    pub(super) fn merged(&mut self, report: &Report<'r>) -> io::Result<()> {
        let mut sites = report.merged();
        // As for one process, what is merely reachable is shown only when it is asked for.
        sites.retain(|it| {
            it.kind != Kind::Reachable || it.bytes_per_second > 0.0 || self.style.show_reachable
        });
        if sites.is_empty() {
            return Ok(());
        }
        let (captures, processes) = (report.captures.len() as u64, report.lasting().count() as u64);
        let scope = format!("{} of {}", count(processes, "process"), count(captures, "capture"));
        self.paragraph(self.paint(STRONG, format_args!("dripline: by site, over {scope}:")))?;
        let (shown, rest) = sites.split_at(sites.len().min(self.limit(self.style.top)));
        for (rank, merged) in (1..).zip(shown) {
            let (process, site) = (merged.first().process, merged.first().site);
            let amount = self.amount_of(site.resource, merged.alive.bytes, merged.alive.blocks);
            let error = error(merged.error());
            let kind = if merged.kind == Kind::Unscanned {
                "still allocated"
            } else {
                merged.kind.phrase()
            };
            let (name, resource) = (self.site_name(site.id, site.op), printable(site.resource));
            self.paragraph(format_args!("{rank}. {resource}: {amount}{error} {kind}  {name}"))?;
            writeln!(self.out, "   {}", printable(&spread(merged)))?;
            self.stack(&Vec::from_iter(process.frames(site)), "")?;
        }
        match rest.len() as u64 {
            0 => Ok(()),
            more => self
                .paragraph(format_args!("… and {} (--top 0 shows all)", count(more, "more site"))),
        }
    }
}

fn spread(merged: &Merged) -> String {
    let mut line = format!("in {}", count(merged.shares.len() as u64, "process"));
    let hosts = merged.hosts();
    if !hosts.is_empty() {
        let more = if hosts.len() > HOSTS { ", …" } else { "" };
        let named = hosts[..hosts.len().min(HOSTS)].join(", ");
        line += &format!(" on {} ({named}{more})", count(hosts.len() as u64, "host"));
    }
    match merged.shares.iter().filter(|share| share.bytes_per_second > 0.0).count() {
        0 => line,
        growing => {
            format!("{line}; grows in {growing}, by {} in all", rate(merged.bytes_per_second))
        }
    }
}
