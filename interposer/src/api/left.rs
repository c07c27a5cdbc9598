//! `dripline_left_since`. The collector names stacks on another thread, so the answer comes under a
//! ticket, as a report does.

use wire::{Booth, Code, Topic};

use super::asking::Out;
use super::booth::ask;
use super::names::Names;
use super::report::patiently;
use crate::arch::export_wide;
use crate::os;

/// The size of a `dripline_left`, and how much of it is counts.
pub(crate) const LEFT_BYTES: usize = COUNTS_BYTES + 2560;
const COUNTS_BYTES: usize = 24;

export_wide!("dripline_left_since", returns, |arguments| {
    let [snapshot, flags, address, size, ..] = arguments.first();
    // SAFETY: `dripline.h` asks for that.
    unsafe { left_since(snapshot, flags as u32, address, size) }.0 as usize
});

/// # Safety
/// `snapshot` is 0 or a C string, and `address` is 0 or has `size` bytes.
pub(crate) unsafe fn left_since(snapshot: usize, flags: u32, address: usize, size: usize) -> Code {
    let out = Out { address, size, counts: COUNTS_BYTES };
    // SAFETY: the caller's promise. The name is copied first, since it may lie in `out`.
    let (names, places) = unsafe { (Names::of(&[snapshot]), out.blank()) };
    let number = u64::from(os::tid()) << 32 | u64::from(flags);
    let outcome = places.and_then(|places| {
        let mut ticket = [0; 8];
        let code = fetch(Topic::Left, number, &names, &mut ticket)?;
        fetch(Topic::Piece, u64::from_le_bytes(ticket), &Names::NONE, places)?;
        // The collector keeps it until its end has been asked for.
        fetch(Topic::Piece, u64::from_le_bytes(ticket), &Names::NONE, &mut [])?;
        Ok(code)
    });
    outcome.unwrap_or_else(|code| code)
}

/// Gives the code of an answer that has a value.
fn fetch(topic: Topic, number: u64, names: &Names, places: &mut [u8]) -> Result<Code, Code> {
    let mut take = |booth: &Booth| {
        places.iter_mut().zip(booth.value()).for_each(|(place, byte)| *place = byte);
    };
    patiently(|| match ask(topic, number, names, &mut take) {
        code @ (Code::OK | Code::INCOMPLETE) => Ok(code),
        code => Err(code),
    })
}
