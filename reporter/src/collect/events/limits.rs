//! Follows the counters, and notices the call that first takes one past its limit.

use wire::limits::{self, Counter, Limit};
use wire::{Address, Bytes, RingId, Ticks};

use super::misuse::Deed;
use super::{Applier, State};
use crate::capture::{Gauge, Life, Misuse};
use crate::ledger::{HEAP, Live};

pub(in crate::collect) struct Gauges {
    /// Each with whether it has been crossed.
    limits: Vec<(Limit<String>, bool)>,
    /// As long as the heap has no more than this, a new block of it needs no review.
    pub(super) alarm: Bytes,
    host_peak: Bytes,
}

impl Default for Gauges {
    fn default() -> Self {
        Self { limits: Vec::new(), alarm: Bytes(u64::MAX), host_peak: Bytes(0) }
    }
}

impl Gauges {
    pub(super) fn set_limits(&mut self, text: &str) {
        let all = limits::parse(text).flatten().take(limits::MOST);
        self.limits = all.map(|limit| (limit.map(String::from), false)).collect();
        if !self.limits.is_empty() {
            self.alarm = Bytes(0);
        }
    }
}

impl State {
    fn level(&self, counter: &Counter<String>) -> Bytes {
        self.ledger.level(counter, self.switchboard.switches.has_heap())
    }

    /// See [`wire::Topic::Level`].
    pub(in crate::collect) fn level_without(&self, number: u8, block: Address) -> Option<Bytes> {
        let (limit, _) = self.gauges.limits.get(usize::from(number).checked_sub(1)?)?;
        let heap = &self.ledger.heap;
        let going = heap.at(block).filter(|&live| heap.is_own(live)).map_or(0, |live| live.bytes.0);
        Some(Bytes(self.level(&limit.counter).0.saturating_sub(going)))
    }

    /// The host's, those of devices that were used, and any other that has a limit.
    pub(in crate::collect) fn gauges(&self) -> Vec<Gauge> {
        let (ledger, limits) = (&self.ledger, self.gauges.limits.iter().map(|(limit, _)| limit));
        let host = (Counter::Host, self.gauges.host_peak.max(ledger.heap.totals.peak_bytes));
        let mut peaks = [vec![host], ledger.devices.peaks()].concat();
        for Limit { counter, .. } in limits.clone() {
            let book = if let Counter::Kind(name) = counter { ledger.named(name) } else { None };
            if peaks.iter().all(|(known, _)| known != counter) {
                peaks.push((counter.clone(), book.map_or(Bytes(0), |book| book.totals.peak_bytes)));
            }
        }
        let gauge = |(counter, peak_bytes): (Counter<String>, Bytes)| Gauge {
            name: counter.to_string(),
            live_bytes: self.level(&counter),
            peak_bytes,
            limit_bytes: limits.clone().filter(|it| it.counter == counter).map(|it| it.bytes).min(),
        };
        peaks.into_iter().map(gauge).collect()
    }
}

impl Applier<'_> {
    /// The resource of the kind `name` at `key` has been born, or has grown.
    #[inline(never)]
    pub(super) fn review(&mut self, name: &str, key: Address, (ring, at): (RingId, Ticks)) {
        let state = &mut *self.state;
        let is_all_heap =
            state.switchboard.switches.has_heap() && !state.ledger.devices.has_pinned();
        if is_all_heap && state.gauges.limits.is_empty() {
            state.gauges.alarm = Bytes(u64::MAX);
            return;
        }
        let (host, heap) = (state.level(&Counter::Host), state.ledger.heap.totals);
        state.gauges.host_peak = state.gauges.host_peak.max(host).max(heap.peak_bytes);
        let beside_heap = host.0.saturating_sub(heap.live_bytes.0);
        let mut alarm = if is_all_heap { u64::MAX } else { state.gauges.host_peak.0 - beside_heap };
        for index in 0..self.state.gauges.limits.len() {
            let (Limit { counter, bytes }, false) = &self.state.gauges.limits[index] else {
                continue;
            };
            let level = self.state.level(counter);
            match counter {
                _ if level > *bytes => {
                    let live = self.state.ledger.named(name).and_then(|book| book.at(key));
                    let subject = live.and_then(|live| self.state.ledger.life(name, live));
                    let stack = live.map(|live: Live| live.stack);
                    let deed =
                        Deed { ring, at, address: subject.as_ref().map(|it| it.address), stack };
                    self.cross(index, (level, false), deed, subject);
                }
                Counter::Host => alarm = alarm.min(bytes.0.saturating_sub(beside_heap)),
                Counter::Kind(kind) if kind == HEAP => alarm = alarm.min(bytes.0),
                _ => {}
            }
        }
        self.state.gauges.alarm = Bytes(alarm);
    }

    pub(super) fn refused(&mut self, index: u8, bytes: Bytes, deed: Deed) {
        if let Some((limit, _)) = self.state.gauges.limits.get(usize::from(index)) {
            let level = Bytes(self.state.level(&limit.counter).0.saturating_add(bytes.0));
            self.cross(index.into(), (level, true), deed, None);
        }
    }

    fn cross(
        &mut self,
        index: usize,
        (level, refused): (Bytes, bool),
        deed: Deed,
        subject: Option<Life<Ticks>>,
    ) {
        let (Limit { counter, bytes: limit }, is_crossed) = &mut self.state.gauges.limits[index];
        let (counter, limit, snapshot) = (counter.to_string(), *limit, format!("limit-{counter}"));
        if !std::mem::replace(is_crossed, true) {
            // As one of dripline's own, it is not the latest snapshot that a program may ask about.
            self.state.ledger.snapshot(Some(snapshot.clone()), true, deed.at);
        }
        let resource = subject.as_ref().map(|life| life.resource.clone());
        let what = Misuse::Limit { counter, limit, level, snapshot, refused };
        self.report(what, resource.as_deref(), deed, subject);
    }
}
