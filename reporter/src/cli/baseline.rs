//! The baseline file of a `dripline check`: read before the run, and changed only after a good one.

use std::path::{Path, PathBuf};

use anyhow::anyhow;

use super::args::Gating;
use super::{Failure, keep_apart, note};
use crate::analyse::Outcome;
use crate::baseline::Document;
use crate::gate::{Accepted, Judgement};
use crate::output::Output;

pub(super) struct BaselineFile<'a> {
    path: &'a Path,
    args: &'a Gating,
    document: Document,
    /// If it is to be written or pruned.
    output: Option<Output>,
}

impl<'a> BaselineFile<'a> {
    /// `--write-baseline` comes first, so that it works where a `--baseline` is always set. It may
    /// not replace one of `kept`.
    pub(super) fn open(args: &'a Gating, kept: &[PathBuf]) -> Result<Option<Self>, Failure> {
        let Some(path) = args.baseline_path() else {
            let refusal = anyhow!("--prune-baseline needs --baseline FILE");
            return if args.prune_baseline { Err(Failure::bad_input(refusal)) } else { Ok(None) };
        };
        let is_written = args.write_baseline.is_some();
        if (is_written || args.prune_baseline) && args.kinds(false).is_empty() {
            let refusal = "a baseline holds leaks, not growth or findings; add their kinds to --fail-on, or accept those with --suppressions";
            return Err(Failure::bad_input(anyhow!(refusal)));
        }
        let known =
            (!is_written).then(|| Document::read(path)).transpose().map_err(Failure::bad_input)?;
        let output =
            (is_written || args.prune_baseline).then(|| Output::check(path)).transpose()?;
        output.iter().try_for_each(|output| keep_apart(output, kept.iter()))?;
        let document = match known {
            Some(known) => known,
            None if output.as_ref().and_then(Output::target).is_some_and(Path::exists) => {
                Document::salvage(path).map_err(Failure::bad_input)?
            }
            None => Document::default(),
        };
        Ok(Some(Self { path, args, document, output }))
    }

    pub(super) fn accepted(&self) -> Accepted<'_> {
        match self.args.write_baseline {
            Some(_) => Accepted::All(&self.document.baseline),
            None => Accepted::Known(&self.document.baseline, self.args.tolerance),
        }
    }

    /// Writes or prunes it, if that is asked for and the run allows.
    pub(super) fn update(&self, judgement: &Judgement) -> Result<(), Failure> {
        let (Some(output), path) = (&self.output, self.path.display()) else { return Ok(()) };
        let objection = match judgement.outcome {
            Outcome::Passed if judgement.is_whole => None,
            Outcome::Passed => Some("a command failed or was not scanned"),
            Outcome::CommandFailed(_) => Some("a command failed"),
            Outcome::Leaks => Some("the gate failed"),
            Outcome::Incomplete => Some("the run was incomplete"),
        };
        if let Some(objection) = objection {
            let verb = if judgement.renewed.is_some() { "written" } else { "pruned" };
            note(&format!("{path} is not {verb}, since {objection}"));
            return Ok(());
        }
        let leaks = |count| format!("{count} known leak{}", if count == 1 { "" } else { "s" });
        let (text, news) = match (&judgement.renewed, judgement.gone.len()) {
            (Some(new), _) => {
                (self.document.replaced_by(new), format!("wrote {} to {path}", leaks(new.len())))
            }
            (None, 0) => return Ok(()),
            (None, gone) => (
                self.document.without(&judgement.gone),
                format!("pruned {} from {path}", leaks(gone)),
            ),
        };
        output.write(|out| out.write_all(text.as_bytes()))?;
        note(&news);
        Ok(())
    }
}
