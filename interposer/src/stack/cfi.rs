//! Finds the row of `.eh_frame` for an instruction. It never allocates or locks, but needs more
//! stack than a hook may take from the host.

use gimli::{
    BaseAddresses, EhFrame, EhFrameHdr, Encoding, EndianSlice, NativeEndian, Pointer, Register,
    RegisterRule, UnwindContext, UnwindContextStorage, UnwindSection, UnwindTableRow,
};

pub(super) type Slice = EndianSlice<'static, NativeEndian>;

pub(super) struct Storage;

impl UnwindContextStorage<usize> for Storage {
    /// Enough for a signal frame, and for a function of the Windows ABI, which saves vectors too.
    type Rules = [(Register, RegisterRule<usize>); 32];
    type Stack = [UnwindTableRow<usize, Self>; 4];
}

pub(super) type Context = UnwindContext<usize, Storage>;

/// How to unwind from one instruction.
pub(super) struct Row<'a> {
    pub(super) rules: &'a UnwindTableRow<usize, Storage>,
    pub(super) section: EhFrame<Slice>,
    pub(super) encoding: Encoding,
    /// Whether the frame is a signal's, whose caller was interrupted rather than calling.
    pub(super) is_signal: bool,
}

/// A module's unwind tables. Each slice runs to the end of its segment.
#[derive(Clone, Copy)]
pub(super) struct Tables {
    index: &'static [u8],
    frames: &'static [u8],
}

impl Tables {
    /// `mapped` gives the module's bytes from an address on.
    pub(super) fn new(index: u64, mapped: impl Fn(u64) -> Option<&'static [u8]>) -> Option<Self> {
        let tables = Self { index: mapped(index)?, frames: &[] };
        let index = EhFrameHdr::new(tables.index, NativeEndian).parse(&tables.bases(), 8).ok()?;
        let Pointer::Direct(frames) = index.eh_frame_ptr() else { return None };
        Some(Self { frames: mapped(frames)?, ..tables })
    }

    pub(super) fn index_address(&self) -> u64 {
        self.index.as_ptr() as u64
    }

    fn bases(&self) -> BaseAddresses {
        BaseAddresses::default()
            .set_eh_frame_hdr(self.index_address())
            .set_eh_frame(self.frames.as_ptr() as u64)
    }

    pub(super) fn row<'a>(&self, instruction: u64, context: &'a mut Context) -> Option<Row<'a>> {
        let bases = self.bases();
        let section = EhFrame::new(self.frames, NativeEndian);
        let index = EhFrameHdr::new(self.index, NativeEndian).parse(&bases, 8).ok()?;
        let entry = match index.table() {
            Some(table) => {
                table.fde_for_address(&section, &bases, instruction, EhFrame::cie_from_offset)
            }
            None => section.fde_for_address(&bases, instruction, EhFrame::cie_from_offset),
        };
        let entry = entry.ok()?;
        let rules = entry.unwind_info_for_address(&section, &bases, context, instruction).ok()?;
        Some(Row {
            rules,
            section,
            encoding: entry.cie().encoding(),
            is_signal: entry.is_signal_trampoline(),
        })
    }
}
