//! The `dripline_left` of `dripline.h`, whose text a failed assertion shows.

use std::io;

use super::Page;
use crate::analyse::{Left, ProcessReport, Site, Sum};
use crate::capture::Kind;
use crate::ledger::HEAP;
use crate::render::Style;
use crate::render::units::{count, size};
use crate::text::printable;

/// The text's room, less its NUL and a line on the sites that do not fit.
const ROOM: usize = 2560 - 100;
const MOST_SITES: usize = 5;

pub(crate) fn left(left: &Left) -> io::Result<Vec<u8>> {
    let (style, mut text, mut shown) = (Style::default(), String::new(), 0);
    for &(process, site) in left.sites.iter().take(MOST_SITES) {
        let mut lines = Vec::new();
        Page::new(&style, &mut lines).left_site(shown + 1, process, site)?;
        let lines = String::from_utf8_lossy(&lines);
        if shown > 0 && text.len() + lines.len() > ROOM {
            break;
        }
        text += lines[..lines.floor_char_boundary(ROOM)].trim_end();
        text.push('\n');
        shown += 1;
    }
    let rest = Sum::of(left.sites[shown..].iter().map(|&(_, site)| site));
    if rest.sites > 0 {
        let (blocks, sites) = (count(rest.blocks, "block"), count(rest.sites, "more site"));
        text += &format!("… and {blocks} at {sites}\n");
    }
    let counts = [left.resources, left.bytes.0, left.sites.len() as u64];
    Ok(counts.into_iter().flat_map(u64::to_le_bytes).chain(text.bytes()).collect())
}

impl<'r> Page<'_, 'r> {
    fn left_site(
        &mut self,
        rank: usize,
        process: &ProcessReport<'r>,
        site: &Site,
    ) -> io::Result<()> {
        write!(self.out, "{rank}. {} in {}", size(site.bytes), count(site.blocks, "block"))?;
        if site.resource != HEAP {
            write!(self.out, " of {}", printable(site.resource))?;
        }
        if site.kind == Kind::Definite {
            write!(self.out, ", never closed but freed by a cleaner")?;
        }
        if let Some(op) = site.op {
            write!(self.out, "  op {}", printable(op))?;
        }
        writeln!(self.out)?;
        self.stack(&Vec::from_iter(process.frames(site)), "")
    }
}
