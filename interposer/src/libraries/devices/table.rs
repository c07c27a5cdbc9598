//! The functions of CUDA and HIP that make or release memory.

use core::ffi::CStr;

use wire::device::Sort::{self, Managed, Pinned, Pitched, Plain, Pooled, Virtual};

/// What a function does. Each returns a status, which is 0 for success.
#[derive(Clone, Copy)]
pub(super) enum Action {
    /// Its first argument is the place for the address or the handle.
    Make(Sort, Size),
    /// Its first argument goes. The sort is one of those that it is for.
    Release(Sort),
    /// It takes an address, a size, an offset and a handle.
    Map,
    /// It takes an address and a size.
    Unmap,
    /// It takes the place for a handle.
    Retain,
    ResetCurrent,
    /// It takes a device.
    Reset,
    /// It takes a context.
    DestroyContext,
    /// It takes a name, the place for its function, and a version.
    LookUp,
}

/// Where the other arguments have the size.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Size {
    Second,
    /// The place for the pitch, a width and a height.
    Rows,
    /// A width, a height and a depth, on the stack. The pitch is written after the address.
    Slices,
}

use Action::*;

const fn make(sort: Sort) -> Action {
    Make(sort, Size::Second)
}

/// By the names that `cuGetProcAddress` takes.
pub(super) static FUNCTIONS: [(&CStr, Action); 54] = [
    (c"cudaMalloc", make(Plain)),
    (c"cudaMallocManaged", make(Managed)),
    (c"cudaMallocPitch", Make(Pitched, Size::Rows)),
    (c"cudaMalloc3D", Make(Pitched, Size::Slices)),
    (c"cudaMallocHost", make(Pinned)),
    (c"cudaHostAlloc", make(Pinned)),
    (c"cudaMallocAsync", make(Pooled)),
    (c"cudaMallocFromPoolAsync", make(Pooled)),
    (c"cudaFree", Release(Plain)),
    (c"cudaFreeAsync", Release(Pooled)),
    (c"cudaFreeHost", Release(Pinned)),
    (c"cudaDeviceReset", ResetCurrent),
    (c"cuMemAlloc", make(Plain)),
    (c"cuMemAllocManaged", make(Managed)),
    (c"cuMemAllocPitch", Make(Pitched, Size::Rows)),
    (c"cuMemAllocHost", make(Pinned)),
    (c"cuMemHostAlloc", make(Pinned)),
    (c"cuMemAllocAsync", make(Pooled)),
    (c"cuMemAllocFromPoolAsync", make(Pooled)),
    (c"cuMemFree", Release(Plain)),
    (c"cuMemFreeAsync", Release(Pooled)),
    (c"cuMemFreeHost", Release(Pinned)),
    (c"cuMemCreate", make(Virtual)),
    (c"cuMemRelease", Release(Virtual)),
    (c"cuMemMap", Map),
    (c"cuMemUnmap", Unmap),
    (c"cuMemRetainAllocationHandle", Retain),
    (c"cuDevicePrimaryCtxReset", Reset),
    (c"cuCtxDestroy", DestroyContext),
    (c"cuGetProcAddress", LookUp),
    (c"hipMalloc", make(Plain)),
    (c"hipExtMallocWithFlags", make(Plain)),
    (c"hipMallocManaged", make(Managed)),
    (c"hipMallocPitch", Make(Pitched, Size::Rows)),
    (c"hipMemAllocPitch", Make(Pitched, Size::Rows)),
    (c"hipMalloc3D", Make(Pitched, Size::Slices)),
    (c"hipHostMalloc", make(Pinned)),
    (c"hipHostAlloc", make(Pinned)),
    (c"hipMallocHost", make(Pinned)),
    (c"hipMemAllocHost", make(Pinned)),
    (c"hipMallocAsync", make(Pooled)),
    (c"hipMallocFromPoolAsync", make(Pooled)),
    (c"hipFree", Release(Plain)),
    (c"hipFreeAsync", Release(Pooled)),
    (c"hipHostFree", Release(Pinned)),
    (c"hipFreeHost", Release(Pinned)),
    (c"hipMemCreate", make(Virtual)),
    (c"hipMemRelease", Release(Virtual)),
    (c"hipMemMap", Map),
    (c"hipMemUnmap", Unmap),
    (c"hipMemRetainAllocationHandle", Retain),
    (c"hipDeviceReset", ResetCurrent),
    (c"hipDevicePrimaryCtxReset", Reset),
    (c"hipGetProcAddress", LookUp),
];

/// Before CUDA 3.2 these took addresses and sizes of 32 bits. Their plain symbols still do.
const WIDENED: [&[u8]; 4] = [b"cuMemAlloc", b"cuMemAllocPitch", b"cuMemAllocHost", b"cuMemFree"];
const WIDENED_IN: i32 = 3020;

fn index_of(name: &[u8]) -> Option<usize> {
    FUNCTIONS.iter().position(|(known, _)| known.to_bytes() == name)
}

/// The index of an exported symbol's function.
pub(super) fn of_symbol(symbol: &[u8]) -> Option<usize> {
    let name = symbol.strip_suffix(b"_v2").or(symbol.strip_suffix(b"_ptsz")).unwrap_or(symbol);
    index_of(name).filter(|_| !WIDENED.contains(&symbol))
}

/// The same for a function that is asked for by its name and version.
pub(super) fn of_request(name: &[u8], version: i32) -> Option<usize> {
    index_of(name).filter(|_| version >= WIDENED_IN || !WIDENED.contains(&name))
}
