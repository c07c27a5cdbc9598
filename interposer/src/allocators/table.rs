//! The entry points of jemalloc, tcmalloc and mimalloc beyond the standard ones, from their headers.

use wire::Family::{self, Malloc, New, NewArray};

/// Which arguments, counted from 0, give a block's size.
#[derive(Clone, Copy)]
pub(super) enum Size {
    At(usize),
    /// This one times the next.
    Product(usize),
}
use Size::{At, Product};

/// What a function does to blocks.
#[derive(Clone, Copy)]
pub(super) enum Shape {
    /// Returns a new one.
    Make(Size, Family),
    /// Returns a new one that holds a string.
    MakeText,
    /// Like `posix_memalign`.
    MakeAtPlace,
    /// Releases its first argument.
    Free(Family),
    /// Like `realloc`, with the block just before the size.
    Resize(Size),
    /// The same, but a failure frees the block.
    ResizeOrFree(Size),
    /// Like NetBSD's `reallocarr`.
    ResizeAtPlace,
    /// Resizes its first argument where it is, and returns it or null.
    Expand,
    /// jemalloc's `xallocx`.
    ExpandUpTo,
    /// mimalloc's `mi_heap_destroy`.
    DestroyHeap,
}
use Shape::*;

/// Names, separated by spaces, and their shape.
pub(super) type Row = (&'static str, Shape);

/// One allocator's functions. A library is that allocator if it defines `sign`.
pub(super) struct Allocator {
    pub(super) prefix: &'static str,
    pub(super) sign: &'static core::ffi::CStr,
    pub(super) rows: &'static [Row],
}

pub(super) static ALLOCATORS: [Allocator; 4] = [
    Allocator { prefix: "", sign: c"mallocx", rows: JEMALLOC },
    Allocator { prefix: "je_", sign: c"je_mallocx", rows: JEMALLOC },
    Allocator { prefix: "tc_", sign: c"tc_malloc", rows: TCMALLOC },
    Allocator { prefix: "mi_", sign: c"mi_malloc", rows: MIMALLOC },
];

/// The standard functions, which an allocator may also define with its prefix.
pub(super) static STANDARD: &[Row] = &[
    ("malloc valloc pvalloc", Make(At(0), Malloc)),
    ("calloc", Make(Product(0), Malloc)),
    ("memalign aligned_alloc", Make(At(1), Malloc)),
    ("posix_memalign", MakeAtPlace),
    ("realloc", Resize(At(1))),
    ("reallocarray", Resize(Product(1))),
    ("free cfree free_sized free_aligned_sized", Free(Malloc)),
];

/// What an allocator may define in place of a libc's, with no prefix of its own.
pub(super) static OVERRIDES: &[Row] = &[
    ("__libc_malloc __libc_valloc __libc_pvalloc", Make(At(0), Malloc)),
    ("__libc_calloc", Make(Product(0), Malloc)),
    ("__libc_memalign _aligned_malloc", Make(At(1), Malloc)),
    ("__posix_memalign", MakeAtPlace),
    ("strdup strndup", MakeText),
    ("__libc_realloc", Resize(At(1))),
    ("reallocf", ResizeOrFree(At(1))),
    ("reallocarr", ResizeAtPlace),
    ("__libc_free __libc_cfree vfree", Free(Malloc)),
];

const JEMALLOC: &[Row] = &[
    ("mallocx", Make(At(0), Malloc)),
    ("rallocx", Resize(At(1))),
    ("xallocx", ExpandUpTo),
    ("dallocx sdallocx", Free(Malloc)),
];

const TCMALLOC: &[Row] = &[
    ("malloc_skip_new_handler", Make(At(0), Malloc)),
    ("new new_nothrow new_aligned new_aligned_nothrow", Make(At(0), New)),
    ("newarray newarray_nothrow newarray_aligned newarray_aligned_nothrow", Make(At(0), NewArray)),
    ("delete delete_nothrow delete_sized", Free(New)),
    ("delete_aligned delete_aligned_nothrow delete_sized_aligned", Free(New)),
    ("deletearray deletearray_nothrow deletearray_sized", Free(NewArray)),
    ("deletearray_aligned deletearray_aligned_nothrow deletearray_sized_aligned", Free(NewArray)),
];

const MIMALLOC: &[Row] = &[
    ("malloc_small malloc_aligned malloc_aligned_at", Make(At(0), Malloc)),
    ("zalloc zalloc_small zalloc_aligned zalloc_aligned_at", Make(At(0), Malloc)),
    ("new new_nothrow new_aligned new_aligned_nothrow", Make(At(0), Malloc)),
    ("mallocn calloc_aligned calloc_aligned_at new_n", Make(Product(0), Malloc)),
    (
        "heap_malloc heap_malloc_small heap_malloc_aligned heap_malloc_aligned_at",
        Make(At(1), Malloc),
    ),
    ("heap_zalloc heap_zalloc_aligned heap_zalloc_aligned_at heap_alloc_new", Make(At(1), Malloc)),
    ("heap_calloc heap_calloc_aligned heap_calloc_aligned_at", Make(Product(1), Malloc)),
    ("heap_mallocn heap_alloc_new_n", Make(Product(1), Malloc)),
    ("strdup strndup mbsdup heap_strdup heap_strndup", MakeText),
    ("realloc_aligned realloc_aligned_at new_realloc", Resize(At(1))),
    ("rezalloc rezalloc_aligned rezalloc_aligned_at", Resize(At(1))),
    ("reallocn recalloc recalloc_aligned recalloc_aligned_at", Resize(Product(1))),
    ("aligned_recalloc aligned_offset_recalloc new_reallocn", Resize(Product(1))),
    ("heap_realloc heap_realloc_aligned heap_realloc_aligned_at", Resize(At(2))),
    ("heap_rezalloc heap_rezalloc_aligned heap_rezalloc_aligned_at", Resize(At(2))),
    (
        "heap_reallocn heap_recalloc heap_recalloc_aligned heap_recalloc_aligned_at",
        Resize(Product(2)),
    ),
    ("reallocf", ResizeOrFree(At(1))),
    ("heap_reallocf", ResizeOrFree(At(2))),
    ("reallocarr", ResizeAtPlace),
    ("expand _expand", Expand),
    ("free_size free_aligned free_size_aligned", Free(Malloc)),
    ("heap_destroy", DestroyHeap),
];
