//! Which code of a module is CPython's, and which of that is its loop. Most builds are stripped.

use std::ops::Range;

use addr2line::gimli::{BaseAddresses, EhFrame, EhFrameHdr, NativeEndian, UnwindSection};
use hashbrown::HashMap;
use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};

use super::elf::Parsed;
use crate::text;

const LOOP: &str = "_PyEval_EvalFrameDefault";
/// The loop jumps to the rest of itself at hundreds of places, and to other functions at one or two.
const LEAST_JUMPS: usize = 8;
/// How the names start that the interpreter's calls pass through.
const MACHINERY: &str = "Py _Py py _TAIL_CALL_ builtin_ call_function call_method cfunction_ \
    do_call_core function_code_fastcall gen_ method_vectorcall object_vacall run_eval_code_obj run_mod \
    slot_ t_bootstrap thread_run type_call vectorcall_";
/// Some builds, such as those that uv installs, link these into the interpreter's module.
const BUNDLED: &str = "ffi_call sqlite3 CRYPTO_ new_mmap_object";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Part {
    /// The function that runs Python frames.
    Loop,
    Other,
}

pub(crate) struct Cpython {
    /// With the parts that the compiler has moved away.
    of_loop: Vec<Range<u64>>,
    /// In order. `None` if the whole module is the interpreter, and not an embedder that contains it.
    known: Option<Vec<Range<u64>>>,
    bundled: Vec<Range<u64>>,
}

impl Cpython {
    pub(super) fn of(parsed: &Parsed, path: &str) -> Option<Self> {
        parsed.dynamic_symbols().find(|it| it.is_definition() && it.name() == Ok(LOOP))?;
        let named = |is_wanted: &dyn Fn(&str) -> bool| {
            let all = parsed.dynamic_symbols().chain(parsed.symbols());
            let functions = all.filter(|it| it.is_definition() && it.kind() == SymbolKind::Text);
            let wanted = functions.filter(|it| it.name().is_ok_and(is_wanted));
            let mut all = Vec::from_iter(
                wanted.map(|it| it.address()..it.address().saturating_add(it.size())),
            );
            all.sort_unstable_by_key(|code| code.start);
            all
        };
        let mut of_loop = named(&|name| name.split('.').next() == Some(LOOP));
        of_loop
            .extend(moved_parts(parsed, named(&|name| name == LOOP).first()?).unwrap_or_default());
        let known = (!is_interpreter(path)).then(|| {
            let is_machinery = |name: &str| {
                !name.starts_with("PyInit_")
                    && MACHINERY.split(' ').any(|start| name.starts_with(start))
            };
            named(&is_machinery)
        });
        Some(Self { of_loop, known, bundled: named(&is_bundled) })
    }

    /// `None` if that code is not the interpreter's.
    pub(crate) fn part(&self, offset: u64) -> Option<Part> {
        let is_in = |all: &Vec<Range<u64>>| {
            let before = &all[..all.partition_point(|code| code.start <= offset)];
            before.last().is_some_and(|code| code.contains(&offset))
        };
        if self.of_loop.iter().any(|code| code.contains(&offset)) {
            return Some(Part::Loop);
        }
        (self.known.as_ref().is_none_or(is_in) && !is_in(&self.bundled)).then_some(Part::Other)
    }
}

/// Whether a function makes the program's resources, even if it lies in the interpreter's module.
pub(crate) fn is_bundled(function: &str) -> bool {
    BUNDLED.split(' ').any(|start| function.starts_with(start))
}

/// Whether a file is CPython's command or its library, by its name.
pub(crate) fn is_interpreter(path: &str) -> bool {
    let name = text::file_name(path);
    let version = ["python", "libpython", "platform-python"].map(|it| name.strip_prefix(it));
    version.into_iter().flatten().any(|it| it.chars().next().is_none_or(|c| c.is_ascii_digit()))
}

/// The functions, as the unwind tables have them, that `main` keeps jumping into.
fn moved_parts(parsed: &Parsed, main: &Range<u64>) -> Option<Vec<Range<u64>>> {
    let code = parsed
        .sections()
        .find_map(|it| it.data_range(main.start, main.end - main.start).ok()?)?;
    let (index, frames) =
        (parsed.section_by_name(".eh_frame_hdr")?, parsed.section_by_name(".eh_frame")?);
    let bases =
        BaseAddresses::default().set_eh_frame_hdr(index.address()).set_eh_frame(frames.address());
    let index = EhFrameHdr::new(index.data().ok()?, NativeEndian).parse(&bases, 8).ok()?;
    let (table, frames) = (index.table()?, EhFrame::new(frames.data().ok()?, NativeEndian));
    let mut jumps = HashMap::<_, usize>::new();
    for target in super::calls::jumps(code).map(|to| main.start.wrapping_add_signed(to)) {
        if !main.contains(&target)
            && let Ok(entry) =
                table.fde_for_address(&frames, &bases, target, EhFrame::cie_from_offset)
        {
            *jumps.entry(entry.initial_address()..entry.end_address()).or_default() += 1;
        }
    }
    Some(jumps.into_iter().filter(|(_, count)| *count >= LEAST_JUMPS).map(|it| it.0).collect())
}
