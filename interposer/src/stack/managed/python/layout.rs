//! Where each version of CPython keeps what a walk reads: offsets in bytes, as its headers give them.

/// What the flags of a frame say of it.
pub(super) struct Role {
    /// It is the outermost of one call of the interpreter's loop.
    pub(super) is_entry: bool,
    pub(super) has_code: bool,
    pub(super) is_generator: bool,
}

pub(super) struct Layout {
    pub(super) minor: u8,
    /// The size of `PyObject`: 32 without a GIL. Offsets in objects count from its end.
    pub(super) header: u64,
    /// `_finalizing` in `_PyRuntime`, unless the interpreter publishes that.
    pub(super) finalizing: u64,
    /// From a thread's state to its innermost frame, through a `_PyCFrame` if there are two.
    pub(super) innermost: &'static [u64],
    pub(super) frame: FrameFields,
    pub(super) code: CodeFields,
    /// The size of `PyASCIIObject` and of `PyCompactUnicodeObject`.
    pub(super) strings: [u64; 2],
    /// The first bit of `kind` in a string's state. `compact` and `ascii` follow its three.
    pub(super) kind_bit: u32,
    /// In `_Py_DebugOffsets`, the index of the word for the thread's frame, and those of the parts
    /// for frames and for code objects.
    pub(super) published: Option<[u64; 3]>,
}

#[derive(Clone, Copy)]
pub(super) struct FrameFields {
    /// Up to the end of the last that is read.
    pub(super) bytes: u64,
    pub(super) previous: u64,
    pub(super) code: u64,
    pub(super) at: u64,
    pub(super) at_mask: u64,
    /// Two bytes, the second of which is `owner`.
    pub(super) flags: u64,
    pub(super) flags_mask: u16,
}

#[derive(Clone, Copy)]
pub(super) struct CodeFields {
    /// `tp_basicsize`. From 3.11 on, the instructions follow.
    pub(super) bytes: u64,
    pub(super) file: u64,
    pub(super) name: u64,
    pub(super) first_line: u64,
    pub(super) lines: u64,
    pub(super) first_traceable: u64,
    /// `co_tlbc`, and `tlbc_index` in a frame, where threads have copies of the instructions.
    pub(super) copies: Option<(u64, u64)>,
}

const V9: Layout = Layout {
    minor: 9,
    header: 16,
    finalizing: 16,
    innermost: &[24],
    frame: FrameFields {
        bytes: 112,
        previous: 24,
        code: 32,
        at: 104,
        at_mask: u32::MAX as u64,
        flags: 0,
        flags_mask: 0,
    },
    code: CodeFields {
        bytes: 160,
        file: 88,
        name: 96,
        first_line: 24,
        lines: 104,
        first_traceable: 0,
        copies: None,
    },
    strings: [32, 56],
    kind_bit: 2,
    published: None,
};
const V10: Layout = Layout { minor: 10, frame: FrameFields { at: 96, ..V9.frame }, ..V9 };
const V11: Layout = Layout {
    minor: 11,
    finalizing: 24,
    innermost: &[56, 8],
    frame: FrameFields {
        bytes: 72,
        previous: 48,
        code: 32,
        at: 56,
        at_mask: u64::MAX,
        flags: 68,
        flags_mask: u16::MAX,
    },
    code: CodeFields {
        bytes: 168,
        file: 96,
        name: 112,
        first_line: 56,
        lines: 120,
        first_traceable: 152,
        copies: None,
    },
    ..V9
};
const V12: Layout = Layout {
    minor: 12,
    innermost: &[56, 0],
    frame: FrameFields { previous: 8, code: 0, flags: 69, flags_mask: 0xff00, ..V11.frame },
    code: CodeFields { bytes: 176, first_line: 52, first_traceable: 160, ..V11.code },
    strings: [24, 40],
    ..V11
};
const V13: Layout = Layout {
    minor: 13,
    innermost: &[72],
    code: CodeFields { bytes: 184, first_traceable: 168, ..V12.code },
    published: Some([23, 28, 34]),
    ..V12
};
const V14: Layout = Layout {
    minor: 14,
    frame: FrameFields { bytes: 80, flags: 73, ..V13.frame },
    code: CodeFields { bytes: 192, first_traceable: 176, ..V13.code },
    published: Some([26, 31, 39]),
    ..V13
};
const V13_WITHOUT_GIL: Layout = Layout { header: 32, ..V13 };
const V14_WITHOUT_GIL: Layout = Layout {
    header: 32,
    frame: FrameFields { flags: 77, ..V14.frame },
    code: CodeFields { bytes: 200, copies: Some((192, 72)), ..V14.code },
    kind_bit: 8,
    ..V14
};

pub(super) const ALL: &[Layout; 8] =
    &[V9, V10, V11, V12, V13, V14, V13_WITHOUT_GIL, V14_WITHOUT_GIL];

/// Offsets in a type object and in `bytes`, and those of a string's length and state.
pub(super) const BASIC_SIZE: u64 = 16;
pub(super) const DEALLOC: u64 = 32;
pub(super) const SIZE: u64 = 0;
pub(super) const CONTENT: u64 = 16;
pub(super) const STATE: u64 = 16;

impl Layout {
    #[inline(always)]
    pub(super) fn role(&self, flags: u16) -> Role {
        const GENERATOR: u8 = 1;
        /// From here on, the owner is the interpreter's loop itself.
        const LOOP: u8 = 3;
        let [is_entry, owner] = flags.to_le_bytes();
        Role {
            is_entry: self.minor < 11 || is_entry != 0 || owner == LOOP,
            has_code: owner < LOOP,
            is_generator: owner == GENERATOR,
        }
    }

    /// What a build with this layout has at these indexes of its `_Py_DebugOffsets`.
    pub(super) fn as_published(&self) -> impl Iterator<Item = (u64, u64)> {
        let Self { header, frame, code, .. } = *self;
        let innermost = self.innermost.first().copied().unwrap_or_default();
        self.published.into_iter().flat_map(move |[of_thread, of_frame, of_code]| {
            [
                (2, u64::from(header == 32)),
                (of_thread, innermost),
                (of_frame + 1, frame.previous),
                (of_frame + 2, frame.code),
                (of_frame + 3, frame.at),
                (of_frame + 5, frame.flags + 1),
                (of_code + 1, header + code.file),
                (of_code + 3, header + code.name),
                (of_code + 4, header + code.lines),
                (of_code + 5, header + code.first_line),
                (of_code + 9, header + code.bytes),
            ]
        })
    }
}
