//! Writes the records of tensors and buffers, for the hooks of every library.

use core::cell::Cell;

use wire::sign::{ABSURD_BYTES, Sign};
use wire::tensor::{Description, Kind, Storage, Tensor};
use wire::{Address, Bytes, Record, StackId};

use crate::arch::Caller;
use crate::recorder::{Recorder, record};

/// A tensor with more dimensions has no shape in reports.
pub(super) const MOST_DIMENSIONS: usize = 32;
const LONGEST_OP: usize = 96;

/// Runs `job` as [`record`] does, and gives its answer if it has run.
#[inline(always)]
pub(super) fn ask<T>(job: impl Fn(&mut Recorder) -> Option<T> + Copy) -> Option<T> {
    let answer = Cell::new(None);
    let place = &answer;
    record(move |recorder| job(recorder).map(|found| place.set(Some(found))));
    answer.into_inner()
}

/// A thread's last birth. A constructor may pass its work on to another that is hooked too.
#[derive(Default)]
pub(super) struct Births {
    pub(super) count: usize,
    last: (usize, usize),
}

impl Births {
    /// Counts the birth of `what`, unless a call inside this one has. `count` is from before the call.
    pub(super) fn is_new(&mut self, count: usize, what: (usize, usize)) -> bool {
        let is_new = self.count == count || self.last != what;
        (self.count, self.last) = (self.count.wrapping_add(1), what);
        is_new
    }
}

/// Some bytes on the stack. What does not fit is left out.
#[derive(Clone, Copy)]
pub(super) struct Text<const N: usize> {
    bytes: [u8; N],
    length: usize,
}

/// The name of the outermost op that a thread is in.
pub(super) type OpName = Text<LONGEST_OP>;
/// Room for a dtype, a device and a shape.
pub(super) type Attributes = Text<{ 64 + 8 * MOST_DIMENSIONS }>;

impl<const N: usize> Default for Text<N> {
    fn default() -> Self {
        Self { bytes: [0; N], length: 0 }
    }
}

impl<const N: usize> Text<N> {
    pub(super) fn of(text: &[u8]) -> Self {
        let mut new = Self::default();
        new.push(text);
        new
    }

    #[inline(always)]
    pub(super) fn push(&mut self, text: &[u8]) {
        let room = self.bytes.get_mut(self.length..).unwrap_or_default();
        self.length += room.iter_mut().zip(text).map(|(place, &byte)| *place = byte).count();
    }

    pub(super) fn push_number(&mut self, number: u32) {
        if number >= 10 {
            self.push_number(number / 10);
        }
        self.push(&[b'0' + (number % 10) as u8]);
    }

    /// Adds a shape, and gives the number of its elements, unless it cannot be one.
    pub(super) fn push_shape(&mut self, rank: usize, length: impl Fn(usize) -> i64) -> Option<u64> {
        (0..Some(rank).filter(|&rank| rank <= MOST_DIMENSIONS)?).try_fold(
            1u64,
            |elements, index| {
                let length = u64::try_from(length(index)).ok()?;
                self.push(&length.to_ne_bytes());
                elements.checked_mul(length)
            },
        )
    }

    pub(super) fn as_bytes(&self) -> &[u8] {
        self.bytes.get(..self.length).unwrap_or_default()
    }
}

pub(super) fn storage(address: usize, bytes: usize) -> Storage {
    let bytes = if address == 0 { 0 } else { bytes };
    Storage { address: Address(address as u64), bytes: Bytes(bytes as u64) }
}

/// A new tensor or buffer. See [`Tensor::Born`].
#[derive(Clone, Copy)]
pub(super) struct Birth {
    pub(super) kind: Kind,
    pub(super) address: usize,
    pub(super) storage: Storage,
    pub(super) is_inside: bool,
    pub(super) may_repeat: bool,
    pub(super) is_on_device: bool,
}

impl Birth {
    pub(super) fn tensor(address: usize, storage: Storage) -> Self {
        Self {
            kind: Kind::Tensor,
            address,
            storage,
            is_inside: false,
            may_repeat: false,
            is_on_device: false,
        }
    }

    pub(super) fn buffer(address: usize, bytes: usize) -> Self {
        Self { kind: Kind::Buffer, ..Self::tensor(address, storage(address, bytes)) }
    }

    /// In the thread's op, if it `has_op`. Nothing is born during a pause.
    pub(super) fn tell(self, has_op: bool, caller: Caller, recorder: &mut Recorder) -> Option<()> {
        if recorder.switches().is_paused() {
            return Some(());
        }
        self.tell_by(has_op, recorder.stack(caller)?, recorder)
    }

    /// The same with a stack that is known.
    pub(super) fn tell_by(
        self,
        has_op: bool,
        stack: StackId,
        recorder: &mut Recorder,
    ) -> Option<()> {
        let Self { kind, address, storage, is_inside, may_repeat, is_on_device } = self;
        let address = Address(address as u64);
        let (state, pen) = recorder.libraries_and_pen();
        let op = if has_op { state.op.as_bytes() } else { b"" };
        let born =
            Tensor::Born { kind, address, stack, storage, is_inside, may_repeat, is_on_device, op };
        pen.write(Record::Tensor(born))
    }
}

/// See [`Tensor::Died`].
pub(super) fn tell_death(
    (kind, address): (Kind, usize),
    is_closed: bool,
    caller: Caller,
    recorder: &mut Recorder,
) -> Option<()> {
    if recorder.switches().is_unstarted() {
        return Some(());
    }
    let (address, stack) = (Address(address as u64), recorder.free_stack(caller)?);
    recorder.note_cleaning(|| address, caller)?;
    recorder.write(Record::Tensor(Tensor::Died { kind, address, is_closed, stack }))
}

/// Tells of a request that no program means to make.
pub(super) fn check_size(bytes: usize, is_device: bool, caller: Caller) {
    if bytes as u64 > ABSURD_BYTES {
        record(|recorder| {
            let (bytes, stack) = (Bytes(bytes as u64), recorder.stack(caller)?);
            recorder.write(Record::Sign(Sign::AbsurdSize { bytes, is_device, stack }))
        });
    }
}

pub(super) fn describe(
    tensor: usize,
    description: Description,
    recorder: &mut Recorder,
) -> Option<()> {
    tell(Tensor::Described { address: Address(tensor as u64), description }, recorder)
}

/// Writes news of a tensor that may be a tracked one.
#[inline(always)]
pub(super) fn tell(news: Tensor, recorder: &mut Recorder) -> Option<()> {
    if recorder.switches().is_unstarted() { Some(()) } else { recorder.write(Record::Tensor(news)) }
}
