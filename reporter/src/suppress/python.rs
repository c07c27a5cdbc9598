//! Tells what CPython takes for itself from what the program's native code asks for.
//!
//! The interpreter leaves many objects behind as it ends: interned strings, static types, and all
//! that a daemon thread holds. No stack tells those from others, so an object that Python code has
//! made is the interpreter's at the end, and counts only if its line keeps growing.

use wire::Language;

use super::glibc;
use super::jvm::{name, starts};
use crate::analyse::Frame;
use crate::capture::Kind;
use crate::ledger::MAPPING;
use crate::symbols;

/// What these make belongs to the interpreter, whoever calls them.
const KEEPERS: &str = "Py_Init Py_PreInit Py_Finalize Py_NewInterpreter Py_EndInterpreter Py_Main \
    Py_BytesMain Py_RunMain Py_Set Py_CompileString PyRun_ PyImport_ PyModule PyType_ PySys_ PyConfig_ \
    PyCodec_ PyErr_NewException PyGILState_ PyThreadState_ PyInterpreterState_ PyUnicode_Intern \
    PyObject_SetAttr PyObject_GetAttr PyObject_CallMethod PyDict_SetItemString PyMapping_SetItemString \
    PyArg_ _PyArg_ _PyUnicode_FromId";
/// What these make is no object, and is the caller's to free.
const ALLOCATORS: &str = "PyMem_ PyObject_Malloc PyObject_Calloc PyObject_Realloc";
/// How the interpreter's other functions start. Extensions have many that start with `Py`.
const OTHERS: &str = "_PyObject_ _PyMem_ _PyEval_ _PyUnicode_ _PyBytes_ PyBytes_ PyDict_ PyList_ \
    PyTuple_ PyUnicode_";

/// For whom a block was made.
#[derive(PartialEq)]
enum Purpose {
    /// The interpreter's start, an import or an arena.
    Interpreter,
    /// An object of Python code's, or something that one holds.
    Python,
    /// An object that other native code has asked for, and may lose.
    Extension,
    Other,
}

pub(super) fn is_its_own(frames: &[Frame], kind: Kind) -> bool {
    match purpose(frames) {
        Purpose::Interpreter | Purpose::Python => true,
        Purpose::Extension => !matches!(kind, Kind::Definite | Kind::Indirect),
        Purpose::Other => false,
    }
}

pub(super) fn is_its_growth(frames: &[Frame], resource: &str) -> bool {
    let purpose = purpose(frames);
    purpose == Purpose::Interpreter || (purpose == Purpose::Python && resource == MAPPING)
}

fn purpose(frames: &[Frame]) -> Purpose {
    let python = || frames.iter().filter(|frame| frame.language == Language::Python);
    let is_import =
        |frame: &Frame| frame.file.is_some_and(|file| file.starts_with("<frozen importlib"));
    if python().find(|frame| is_import(frame) || frame.is_own()).is_some_and(is_import) {
        return Purpose::Interpreter;
    }
    let frames = &frames[frames.iter().take_while(|frame| glibc::has(frame)).count()..];
    let native = &frames[..frames.iter().take_while(|frame| frame.code.is_some()).count()];
    let is_called_by_python =
        frames.get(native.len()).is_some_and(|it| it.language == Language::Python);
    let (inside, callers) = native.split_at(depth_in_interpreter(native, is_called_by_python));
    let Some(innermost) = inside.first() else {
        let is_pythons = native.is_empty() && is_called_by_python;
        return if is_pythons { Purpose::Python } else { Purpose::Other };
    };
    if starts(innermost.callee.unwrap_or(""), "mmap mremap") {
        let is_module = glibc::module_name(innermost).starts_with("mmap.");
        return if is_module { Purpose::Other } else { Purpose::Interpreter };
    }
    // A library's function may have left the stack by a tail call.
    let outermost = inside.last().map_or("", name);
    // glibc calls the interpreter only to start it, or a thread of its own.
    match callers.first().filter(|it| !glibc::has(it)).map(|it| it.callee.unwrap_or(outermost)) {
        None => Purpose::Python,
        Some(entrance) if starts(entrance, KEEPERS) => Purpose::Python,
        Some(entrance) if starts(entrance, ALLOCATORS) => Purpose::Other,
        Some(_) => Purpose::Extension,
    }
}

/// How many of the innermost frames are those of the interpreter, or of its standard modules.
fn depth_in_interpreter(native: &[Frame], is_called_by_python: bool) -> usize {
    let is_in_python = |frame: &&Frame| {
        let path = frame.code.map_or("", |(module, _)| &module.path);
        (symbols::is_interpreter(path) || path.contains("/lib-dynload/"))
            && !symbols::is_bundled(name(frame))
    };
    let depth = native.iter().take_while(is_in_python).count();
    if depth > 0 {
        return depth;
    }
    // In a program that the interpreter is linked into, only names tell its frames.
    let module = |frame: &Frame| frame.code.map(|(module, _)| std::ptr::from_ref(module).addr());
    let home = native.first().and_then(module);
    let at_home = native.iter().take_while(|frame| module(frame) == home).count();
    // The first test is only to be quick: every frame of a program without Python comes here.
    let is_named = |name: &str| {
        name.trim_start_matches('_').starts_with("Py")
            && [KEEPERS, OTHERS].iter().any(|all| starts(name, all))
    };
    let is_api = |it: &Frame| !it.is_inlined && is_named(name(it));
    match native[..at_home].iter().rposition(is_api) {
        Some(_) if is_called_by_python && at_home == native.len() => at_home,
        last => last.map_or(0, |at| at + 1),
    }
}
