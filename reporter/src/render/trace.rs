//! The event trace: a line for each birth and each death, with tabs between its columns.

use std::io::{self, Write};

use hashbrown::HashMap;

use super::tensors::attributes;
use crate::analyse::{Filter, Maker, NO_OP};
use crate::capture::{Capture, Process, Stack};
use crate::collect::Traced;
use crate::text::printable;

const HEADER: &str =
    "# seconds\tpid\tthread\tevent\tresource\taddress\tbytes\tage\tattributes\top\towner\tmade by";

pub(crate) struct Trace<W> {
    out: W,
    filter: Filter,
    /// The last three columns for each stack that the filter takes.
    makers: HashMap<Stack, String>,
}

impl<W: Write> Trace<W> {
    pub(crate) fn begin(mut out: W, filter: Filter) -> io::Result<Self> {
        writeln!(out, "{HEADER}")?;
        out.flush()?;
        Ok(Self { out, filter, makers: HashMap::new() })
    }

    /// `capture` has an origin for each of `stacks`.
    pub(crate) fn learn(&mut self, stacks: Vec<Stack>, capture: &Capture) {
        for (stack, maker) in stacks.into_iter().zip(Maker::all(capture, &self.filter)) {
            let Some(Maker { op, owner, frame }) = maker else { continue };
            let place = frame.map(|frame| match (frame.file, frame.line) {
                (Some(file), Some(line)) => format!("{} ({file}:{line})", frame.label),
                _ => frame.label.to_string(),
            });
            let (op, place) = (printable(op.unwrap_or(NO_OP)), place.unwrap_or_default());
            self.makers.insert(stack, format!("{op}\t{}\t{}", owner.name(), printable(&place)));
        }
    }

    /// A death has the thread and the stack of its birth.
    pub(crate) fn write(&mut self, process: &Process, events: &[Traced]) -> io::Result<()> {
        let is_taken = self.filter.takes_process(process);
        for Traced { resource, block, stack, died, detail } in events.iter().filter(|_| is_taken) {
            let now = died.unwrap_or(block.born);
            let maker = self.makers.get(stack).filter(|_| self.filter.takes_block(block, now));
            let Some(maker) = maker else { continue };
            writeln!(
                self.out,
                "{:.6}\t{}\t{}\t{}\t{}\t{:#x}\t{}\t{:.6}\t{}\t{maker}",
                now.0 as f64 / 1e6,
                process.pid,
                block.thread,
                if died.is_some() { "died" } else { "born" },
                printable(resource),
                block.address.0,
                block.bytes.0,
                now.seconds_since(block.born),
                printable(&detail.as_deref().map(attributes).unwrap_or_default()),
            )?;
        }
        self.out.flush()
    }
}
