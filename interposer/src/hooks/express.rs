//! Records the usual birth and death of a heap block in as few instructions as it can.
//!
//! Whatever is unusual is left, with nothing done, to the general code beside this. A new block stays in
//! a register only while nothing is called, so no frame gets a copy (hazard 23).

use core::hint::cold_path;

use wire::sign::LARGE_BYTES;
use wire::{Address, Bytes, Family, Record};

use crate::arch::Caller;
use crate::recorder::{AsHost, Recorder};
use crate::stack::modules;
use crate::{guard, large};

/// Gives `block` back if it has recorded it, or if recording has stopped.
#[inline(always)]
pub(super) fn birth(
    host: AsHost,
    block: usize,
    bytes: usize,
    family: Family,
    caller: Caller,
) -> Option<usize> {
    if bytes as u64 >= LARGE_BYTES || modules::is_loader(caller) {
        cold_path();
        return None;
    }
    let alloc = move |block: usize, stack| Record::Alloc {
        address: Address(block as u64),
        bytes: Bytes(bytes as u64),
        stack,
        family,
    };
    host.with_own(
        #[inline(always)]
        |recorder: &mut Recorder| {
            if !recorder.switches().has_plain_births() {
                cold_path();
                return None;
            }
            let (mut block, guessed) = (block, recorder.guess_stack(caller));
            let mut stack = guessed;
            if guessed.is_none() || recorder.adds_to_stacks() {
                block = guard::holding(
                    block,
                    #[inline(always)]
                    || stack = recorder.stack_after(guessed, caller),
                );
            }
            if let Some(stack) = stack
                && recorder.write_at_once(alloc(block, stack)).is_some()
            {
                return Some(block);
            }
            cold_path();
            let write = move |recorder: &mut Recorder| recorder.write(alloc(guard::held(), stack?));
            Some(guard::holding(block, || recorder.run_aside(write)))
        },
    )
}

/// Of the block that is [held](guard::holding). `None` unless it has recorded it.
#[inline(always)]
pub(super) fn death(family: Family, caller: Caller) -> Option<()> {
    let host = AsHost::check()?;
    if large::holds(guard::held()) || modules::is_loader(caller) {
        cold_path();
        return None;
    }
    host.with_own(
        #[inline(always)]
        |recorder: &mut Recorder| {
            if !recorder.switches().has_plain_frees() || recorder.heeds_release(caller) {
                cold_path();
                return None;
            }
            recorder.write_at_once(Record::Free { address: Address(guard::held() as u64), family })
        },
    )
}
