//! Applies the records of CUDA's and HIP's hooks.
//!
//! Memory can come from calls that have no hook, such as an import. So a release that succeeds is no
//! finding, whatever it was given.

use wire::device::{Device, Memory, Sort, Vendor};
use wire::{Address, Corrupt, RingId, StackId, Ticks};

use super::Applier;
use super::misuse::Deed;
use super::resources::Birth;
use crate::capture::{Misuse, Stack};
use crate::ledger::{DEVICE, Devices};

/// The runtime's function for such memory.
pub(super) fn maker(memory: Memory) -> &'static str {
    match (memory.vendor, memory.sort) {
        (Vendor::Cuda, Sort::Pinned) => "cudaMallocHost",
        (Vendor::Cuda, _) => "cudaMalloc",
        (Vendor::Hip, Sort::Pinned) => "hipHostMalloc",
        (Vendor::Hip, _) => "hipMalloc",
    }
}

fn freer(vendor: Vendor, sort: Sort) -> &'static str {
    match (vendor, sort) {
        (Vendor::Cuda, Sort::Pinned) => "cudaFreeHost",
        (Vendor::Cuda, _) => "cudaFree",
        (Vendor::Hip, Sort::Pinned) => "hipHostFree",
        (Vendor::Hip, _) => "hipFree",
    }
}

impl Applier<'_> {
    pub(super) fn device(&mut self, ring: RingId, at: Ticks, event: Device) -> Result<(), Corrupt> {
        let devices = &mut self.state.ledger.devices;
        match event {
            Device::Made { address, bytes, memory, context, stack } => {
                let id = stack.unwrap_or(StackId::ROOT);
                let live = self.live(Birth { ring, at, address, bytes, stack: id })?;
                match self.state.ledger.device_born(live, stack.is_some(), memory, context) {
                    Some(live) => self.review(DEVICE, live.address, (ring, at)),
                    None => self.state.has_too_many_kinds = true,
                }
            }
            Device::Releasing { address, sort, stack } => {
                self.release(address, sort, (ring, at), self.state.stack(stack)?)?
            }
            Device::Released { has_failed, .. } => {
                let own = self.state.threads.ring(ring)?;
                let (doubt, freer) = (own.doubt.take(), own.releaser.take());
                doubt.filter(|_| !has_failed).inspect(|&it| self.state.incidents.retract(it));
                if let Some(dead) = self.state.ledger.end_release(ring, has_failed, at) {
                    self.count_freer(DEVICE, dead, freer);
                }
            }
            Device::Mapped { address, handle, .. } => devices.map(address, handle),
            Device::Retained { handle } => devices.retain(handle),
            Device::Unmapped { address, bytes, stack } => {
                let ended = devices.unmap(address, bytes);
                self.end_all(ended, at, self.state.stack(stack)?);
            }
            Device::Reset { device, context, stack } => {
                let ended = devices.reset(device, context);
                self.end_all(ended, at, self.state.stack(stack)?);
            }
        }
        Ok(())
    }

    fn end_all(&mut self, keys: impl IntoIterator<Item = Address>, now: Ticks, freer: Stack) {
        for key in keys {
            if let Some(dead) = self.state.ledger.device_died(key, now, Some(freer)) {
                self.count_freer(DEVICE, dead, Some(freer));
            }
        }
    }

    fn release(
        &mut self,
        address: Address,
        sort: Sort,
        (ring, at): (RingId, Ticks),
        stack: Stack,
    ) -> Result<(), Corrupt> {
        let (key, deed) = (Devices::key(address, sort), Deed::on(address, (ring, at), Some(stack)));
        let ledger = &self.state.ledger;
        let live = ledger.named(DEVICE).and_then(|book| book.at(key));
        let subject = || ledger.life(DEVICE, live?);
        let doubt = match ledger.devices.releasable(key) {
            None if live.is_none() => self.unknown_release(DEVICE, key, deed),
            // Only a range keeps it alive.
            None if sort == Sort::Virtual => {
                Some(self.report(Misuse::DoubleFree, Some(DEVICE), deed, subject()))
            }
            Some(memory) if (memory.sort == Sort::Pinned) != (sort == Sort::Pinned) => {
                let (made_by, freed_by) = (maker(memory).into(), freer(memory.vendor, sort).into());
                let what = Misuse::MismatchedFree { made_by, freed_by };
                // HIP's functions take each other's memory. CUDA's docs allow no such thing.
                Some(self.report(what, Some(DEVICE), deed, subject()))
                    .filter(|_| memory.vendor == Vendor::Hip)
            }
            _ => None,
        };
        let own = self.state.threads.ring(ring)?;
        (own.doubt, own.releaser) = (doubt, Some(stack));
        if sort == Sort::Virtual {
            let ended = self.state.ledger.devices.release_handle(key);
            self.end_all(ended, at, stack);
        } else {
            self.state.ledger.begin_release(ring, key, at, stack);
        }
        Ok(())
    }
}
