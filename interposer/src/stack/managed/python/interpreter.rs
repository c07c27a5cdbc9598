//! Finds CPython among the modules, and tells its version and its build.

use core::ffi::CStr;
use core::ops::Range;
use core::ptr;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};
use std::io::Write;

use wire::{Language, Record};

use super::layout::{self, Layout};
use super::{deaths, peek};
use crate::private;
use crate::real::Function;
use crate::recorder::Pen;
use crate::stack::modules::Module;

const RUNTIME: &CStr = c"_PyRuntime";
const CODE_TYPE: &CStr = c"PyCode_Type";

/// Before 3.11 no variable has the version. Each of these came with the release beside it.
const NEWCOMERS: [(&CStr, u64); 6] = [
    (c"PyAIter_Check", 10),
    (c"PyFrame_GetBack", 9),
    (c"PyConfig_Read", 8),
    (c"PyThread_tss_get", 7),
    (c"_PyEval_EvalFrameDefault", 6),
    (c"PyCoro_New", 5),
];

/// The one that is walked.
static CURRENT: AtomicPtr<Interpreter> = AtomicPtr::new(ptr::null_mut());
/// An executable that refers to a library's variable has the copy that counts. It is met first.
static COPIES: [(&CStr, AtomicU64); 2] =
    [(RUNTIME, AtomicU64::new(0)), (CODE_TYPE, AtomicU64::new(0))];

pub(super) struct Interpreter {
    pub(super) layout: &'static Layout,
    /// In [`layout::ALL`].
    pub(super) layout_index: usize,
    pub(super) code_type: u64,
    code: Range<u64>,
    finalizing: u64,
    /// From the first release of its finalization on, until it is started again.
    has_ended: AtomicBool,
    /// `PyGILState_GetThisThreadState`. It only reads a thread key, which `faulthandler` relies on.
    own_state: Function,
}

#[inline(always)]
pub(super) fn current() -> Option<&'static Interpreter> {
    // SAFETY: it is null, or was leaked and then published.
    unsafe { CURRENT.load(Acquire).as_ref() }
}

/// Whether an instruction lies in the module of the interpreter.
pub(in crate::stack) fn holds(address: u64) -> bool {
    current().is_some_and(|python| python.holds(address))
}

/// Returns whether the module is an interpreter that is walked.
pub(in crate::stack) fn notice_load(module: &Module, pen: &mut Pen) -> Option<bool> {
    if module.export(c"PyEval_EvalFrameEx").is_none() {
        for (name, copy) in &COPIES {
            module.export(name).inspect(|found| copy.store(found.start, Relaxed));
        }
        return Some(false);
    }
    let version = Version::of(module);
    let found = Interpreter::of(module, version);
    let is_walked = match (current(), found) {
        // A static interpreter may get its own library as well, which then lies idle.
        (Some(first), Some(found)) => first.layout_index == found.layout_index,
        (None, Some(found)) => {
            let found = private::leak(found)?;
            let _ = CURRENT.compare_exchange(ptr::null_mut(), found, AcqRel, Acquire);
            true
        }
        (_, None) => false,
    };
    let mut room = [0; 48];
    let name = version.name(&mut room);
    pen.write(Record::Runtime { language: Language::Python, is_walked, name })?;
    Some(is_walked)
}

pub(in crate::stack) fn notice_unload(code: &Range<u64>) {
    if current().is_some_and(|python| python.code == *code) {
        CURRENT.store(ptr::null_mut(), SeqCst);
        deaths::notice_unload();
    }
}

impl Interpreter {
    /// `None` unless all that the build tells of itself agrees with a known layout.
    fn of(module: &Module, version: Version) -> Option<Self> {
        let own = |name| Some(module.export(name)?.start);
        let (runtime, code_type) = (own(RUNTIME)?, own(CODE_TYPE)?);
        let published = |index: u64| peek::word(runtime, index * 8);
        let fits = |&(_, layout): &(usize, &Layout)| {
            let Layout { header, minor, .. } = *layout;
            version.is_release_of(minor)
                && peek::word(code_type, header + layout::BASIC_SIZE)
                    == Some(header + layout.code.bytes)
                && layout.as_published().all(|(index, value)| published(index) == Some(value))
        };
        let (layout_index, layout) = layout::ALL.iter().enumerate().find(fits)?;
        let finalizing = if layout.published.is_some() { published(4)? } else { layout.finalizing };
        let [runtime_copy, type_copy] =
            COPIES.each_ref().map(|(_, copy)| Some(copy.load(Relaxed)).filter(|&it| it != 0));
        let finalizing = runtime_copy.unwrap_or(runtime).checked_add(finalizing)?;
        peek::word(finalizing, 0).filter(|_| finalizing.is_multiple_of(8))?;
        Some(Self {
            layout,
            layout_index,
            code_type: type_copy.unwrap_or(code_type),
            code: module.code.clone(),
            finalizing,
            has_ended: AtomicBool::new(false),
            // SAFETY: it is such a function, and is called only while the module is in use.
            own_state: unsafe { Function::at(own(c"PyGILState_GetThisThreadState")? as usize) }?,
        })
    }

    #[inline(always)]
    pub(super) fn holds(&self, address: u64) -> bool {
        self.code.contains(&address)
    }

    /// The state of the thread that ends the interpreter, or 0. The caller is in its module.
    #[inline(always)]
    pub(super) fn finalizer(&self) -> u64 {
        // SAFETY: it is an aligned word of the module.
        unsafe { AtomicU64::from_ptr(self.finalizing as *mut u64) }.load(SeqCst)
    }

    #[inline(always)]
    pub(super) fn has_ended(&self) -> bool {
        self.has_ended.load(Relaxed)
    }

    /// It is true once in each finalization.
    #[inline(always)]
    pub(super) fn begins_to_end(&self, is_finalizing: bool) -> bool {
        self.has_ended() != is_finalizing && !self.has_ended.swap(is_finalizing, AcqRel)
    }

    /// That of the calling thread, or 0. Finalization frees those of all others, as they run.
    #[inline(always)]
    pub(super) fn thread_state(&self) -> u64 {
        let finalizer = self.finalizer();
        // SAFETY: it takes no arguments, and any thread may call it at any time.
        let state = unsafe { self.own_state.call(0, 0, 0) } as u64;
        if finalizer == 0 || finalizer == state { state } else { 0 }
    }

    #[inline(always)]
    pub(super) fn innermost_frame(&self, state: u64) -> Option<u64> {
        let follow = |from, &offset| peek::word(from, offset).filter(|&to| to != 0);
        self.layout.innermost.iter().try_fold(Some(state).filter(|&it| it != 0)?, follow)
    }
}

#[derive(Clone, Copy)]
enum Version {
    /// As `PY_VERSION_HEX`.
    Exact(u64),
    Minor(u64),
    Old,
}

impl Version {
    const FINAL: u64 = 0xf0;

    fn of(module: &Module) -> Self {
        let exact = module.export(c"Py_Version").and_then(|it| peek::word(it.start, 0));
        let newest = || NEWCOMERS.iter().find(|(name, _)| module.export(name).is_some());
        exact.map(Self::Exact).or_else(|| Some(Self::Minor(newest()?.1))).unwrap_or(Self::Old)
    }

    fn is_release_of(self, minor: u8) -> bool {
        match self {
            Self::Exact(hex) => hex & !0xff00 == 3 << 24 | u64::from(minor) << 16 | Self::FINAL,
            Self::Minor(own) => own == u64::from(minor),
            Self::Old => false,
        }
    }

    fn name(self, room: &mut [u8]) -> &[u8] {
        let (all, mut rest) = (room.len(), &mut *room);
        let _ = match self {
            Self::Exact(hex) => {
                let [last, micro, minor, major, ..] = hex.to_le_bytes();
                let stage = if u64::from(last) == Self::FINAL { "" } else { " (a pre-release)" };
                write!(rest, "CPython {major}.{minor}.{micro}{stage}")
            }
            Self::Minor(minor) => write!(rest, "CPython 3.{minor}"),
            Self::Old => write!(rest, "CPython before 3.5"),
        };
        let length = all - rest.len();
        room.get(..length).unwrap_or_default()
    }
}
