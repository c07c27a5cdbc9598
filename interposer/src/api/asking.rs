//! The calls that ask. The collector lays each answer out as `dripline.h` has it.

use wire::{Code, Topic};

use super::booth::{ask, fail};
use super::names::Names;
use crate::arch::{export, export_wide};
use crate::recorder::record;
use crate::{guard, process};

/// How many bytes at the start of a `dripline_totals` and of a `dripline_change` are counts.
const TOTALS_BYTES: usize = 64;
const CHANGE_BYTES: usize = 32;

/// A structure of the host's, which may be that of an older or a newer header.
pub(super) struct Out {
    pub(super) address: usize,
    pub(super) size: usize,
    /// So many of its bytes are all ones unless an answer comes, since 0 would say "no leak".
    pub(super) counts: usize,
}

impl Out {
    /// Its bytes, as they are while there is no answer.
    ///
    /// # Safety
    /// It is 0 or has its size, and nothing else uses it while the result does.
    pub(super) unsafe fn blank<'a>(self) -> Result<&'a mut [u8], Code> {
        // The kernel takes the same view of a size that no structure can have.
        if self.address == 0 || !(8..=4096).contains(&self.size) {
            let message = c"the call needs a structure to fill, and then its size";
            return Err(fail(Code::INVALID, message));
        }
        // SAFETY: the caller's promise.
        let places = unsafe { core::slice::from_raw_parts_mut(self.address as *mut u8, self.size) };
        places.fill(0);
        places.iter_mut().take(self.counts).for_each(|place| *place = u8::MAX);
        Ok(places)
    }
}

/// # Safety
/// Each of `texts` is 0 or a C string, and `out` is 0 or has its size.
unsafe fn fill(out: Out, topic: Topic, number: usize, texts: &[usize]) -> usize {
    // SAFETY: the caller's promise. The names are copied first, since they may lie in `out`.
    let (names, places) = match unsafe { (Names::of(texts), out.blank()) } {
        (names, Ok(places)) => (names, places),
        (_, Err(code)) => return code.0 as usize,
    };
    let code = ask(topic, number as u64, &names, |booth| {
        places.iter_mut().zip(booth.value()).for_each(|(place, byte)| *place = byte);
    });
    code.0 as usize
}

/// Asks a question whose answer is one number.
pub(super) fn ask_number(topic: Topic, names: &Names) -> Result<u64, Code> {
    let mut bytes = [0; 8];
    let code = ask(topic, 0, names, |booth| {
        bytes.iter_mut().zip(booth.value()).for_each(|(place, byte)| *place = byte);
    });
    if code == Code::OK { Ok(u64::from_le_bytes(bytes)) } else { Err(code) }
}

export!("dripline_is_tracking", |_, _, _, _| is_tracking().into());

pub(crate) fn is_tracking() -> bool {
    let is_tracking = core::cell::Cell::new(false);
    if process::start().is_some() {
        record(|recorder| {
            let outbox = &recorder.process().outbox;
            let is_heard = outbox.is_open() && !outbox.joined.is_over();
            is_tracking.set(is_heard && !recorder.switches().is_paused());
            Some(())
        });
    }
    is_tracking.get()
}

export_wide!("dripline_get_totals", returns, |arguments| {
    let [resource, op, owner, address, size, _] = arguments.first();
    let out = Out { address, size, counts: TOTALS_BYTES };
    // SAFETY: `dripline.h` asks for that.
    unsafe { fill(out, Topic::Totals, 0, &[resource, op, owner]) }
});

export!("dripline_list_totals", |index, address, size, _| {
    // SAFETY: `dripline.h` asks for that.
    unsafe { fill(Out { address, size, counts: TOTALS_BYTES }, Topic::TotalsRow, index, &[]) }
});

export_wide!("dripline_find", returns, |arguments| {
    let [resource, wanted, address, size, ..] = arguments.first();
    // SAFETY: `dripline.h` asks for that.
    unsafe { fill(Out { address, size, counts: 0 }, Topic::Holder, wanted, &[resource]) }
});

export_wide!("dripline_change_since", returns, |arguments| {
    let [snapshot, resource, op, address, size, _] = arguments.first();
    let out = Out { address, size, counts: CHANGE_BYTES };
    // SAFETY: `dripline.h` asks for that.
    unsafe { fill(out, Topic::Change, 0, &[snapshot, resource, op]) }
});

export!("dripline_alive_since", |snapshot, _, _, _| {
    // SAFETY: `dripline.h` asks for a C string or null.
    let count = ask_number(Topic::Alive, &unsafe { Names::of(&[snapshot]) });
    count.map_or_else(|code| code.0 as usize, |count| count as usize)
});

export!("dripline_list_snapshots", |index, address, size, _| {
    // SAFETY: `dripline.h` asks for that.
    unsafe { fill(Out { address, size, counts: 0 }, Topic::Snapshot, index, &[]) }
});

export!("dripline_error", |_, _, _, _| error());

/// The address of a C string.
pub(crate) fn error() -> usize {
    let error = guard::local().error.get();
    if error.is_null() { c"".as_ptr() as usize } else { error as usize }
}
