//! What `dripline ps` prints.

use std::io::{self, Write};

use schemars::JsonSchema;
use serde::Serialize;
use wire::Bytes;

use super::table::Column::{Left, Right};
use super::table::Table;
use super::units::{duration, number, size};
use super::{Format, json, names};
use crate::text::command_line;

#[derive(Serialize, JsonSchema)]
pub(crate) struct Listing {
    #[schemars(extend("const" = json::SCHEMA))]
    schema: u32,
    processes: Vec<Listed>,
}

/// A tracked process.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Listed {
    pub(crate) pid: u32,
    pub(crate) command: Vec<String>,
    pub(crate) collector: Keeper,
    pub(crate) paused: bool,
    pub(crate) sampled: bool,
    /// These three are known only to a collector that answers.
    pub(crate) seconds: Option<f64>,
    pub(crate) heap_bytes: Option<Bytes>,
    pub(crate) heap_blocks: Option<u64>,
}

/// Who takes its events.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Keeper {
    Run,
    Collect,
    Attach,
    /// It writes them to a spool.
    None,
    /// It has a collector that does not answer.
    Silent,
}

impl Listing {
    pub(crate) fn new(processes: Vec<Listed>) -> Self {
        Self { schema: json::SCHEMA, processes }
    }

    pub(crate) fn render(&self, format: Format, out: &mut dyn Write) -> io::Result<()> {
        if format == Format::Json {
            return json::write(self, out);
        }
        let columns = [
            Right("PID"),
            Left("COLLECTOR"),
            Left("STATE"),
            Right("TRACKED"),
            Right("HEAP"),
            Right("BLOCKS"),
            Left("COMMAND"),
        ];
        let mut table = Table::new(columns);
        for each in &self.processes {
            let state = if each.paused {
                "paused"
            } else if each.sampled {
                "sampled"
            } else {
                "exact"
            };
            let known = |text: Option<String>| text.unwrap_or("-".into());
            table.row([
                each.pid.to_string(),
                format!("{:?}", each.collector).to_lowercase(),
                state.into(),
                known(each.seconds.map(duration)),
                known(each.heap_bytes.map(size)),
                known(each.heap_blocks.map(number)),
                names::clip(&command_line(&each.command), 60),
            ]);
        }
        table.lines().try_for_each(|line| writeln!(out, "{line}"))
    }
}
