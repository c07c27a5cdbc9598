//! What to try when a part of resident memory grows, and no site explains that.

use crate::capture::{Allocator, Memory, Part};

/// Lines of text. There are none for a part that the program cannot be blamed for.
pub(super) fn advice(part: Part, memory: &Memory, has_leak: bool) -> Vec<&'static str> {
    let mut all = Vec::from(match (part, memory.allocator) {
        (Part::Allocator, _) if memory.has_unknown_blocks => &[
            "Not all of its blocks were tracked, so this may be a leak of those; track the whole run to tell.",
        ][..],
        (Part::Allocator, Allocator::Glibc) => &[
            "The memory was freed, but lies between live blocks or in another thread's arena.",
            "Try MALLOC_ARENA_MAX=2 in its environment, or call malloc_trim(0) now and then.",
            "If it frees large blocks, MALLOC_MMAP_THRESHOLD_=131072 has those given back at once.",
        ],
        (Part::Allocator, Allocator::Jemalloc) => &[
            "The memory was freed, but lies between live blocks or waits to be purged.",
            "Try MALLOC_CONF=background_thread:true,dirty_decay_ms:1000,narenas:2 in its environment.",
        ],
        (Part::Allocator, Allocator::Tcmalloc) => &[
            "The memory was freed, but lies between live blocks or in tcmalloc's caches.",
            "Try TCMALLOC_RELEASE_RATE=10, or call MallocExtension_ReleaseFreeMemory() now and then.",
        ],
        (Part::Allocator, Allocator::Mimalloc) => &[
            "The memory was freed, but lies between live blocks or waits to be purged.",
            "Try MIMALLOC_PURGE_DELAY=0 (MIMALLOC_DECOMMIT_DELAY before 2.1), or call mi_collect(true) now and then.",
        ],
        (Part::LiveBlocks, _) => &[
            "Blocks that it made earlier may be filling up, which ends when they are full.",
            "Or many sites each add a little (see --view windows), or it leaks while tracking is paused.",
        ],
        (Part::Mappings, _) => &[
            "It maps more, or touches more of what it has mapped, as a pool or a collector of its own does.",
            "--view peak shows who mapped the most; madvise(MADV_DONTNEED) gives unused pages back.",
        ],
        (Part::Stacks, _) => &[
            "Look for threads that never end, or that end and are neither joined nor detached.",
            "If there are no more threads than before, their stacks are getting deeper.",
        ],
        (Part::JavaHeap, _) => &[
            "This is no native leak: a JVM takes more of its heap until that has the size of -Xmx.",
            "Lower -Xmx if that is too much; `jcmd PID GC.class_histogram` shows what is alive in it.",
        ],
        (Part::Jvm, _) => &[
            "Look for class loaders that are never collected, with `jcmd PID VM.classloader_stats`.",
            "-XX:NativeMemoryTracking=summary and `jcmd PID VM.native_memory` tell its parts apart.",
        ],
        (Part::Other, _) => &[
            "That is globals, shared memory, and what it maps by raw system calls, as Go does.",
            "Compare two readings of /proc/PID/smaps to find the region.",
        ],
        (Part::Files | Part::Dripline, _) => &[],
    });
    if memory.has_jvm()
        && (part, memory.allocator, memory.has_unknown_blocks)
            == (Part::Allocator, Allocator::Glibc, false)
    {
        all.push("In a JVM, `jcmd PID System.trim_native_heap` and -XX:TrimNativeHeapInterval=10000 call malloc_trim.");
    }
    if has_leak && part == Part::Allocator {
        all.push("A small leak can pin much freed memory, so mend the sites that grow first.");
    }
    all
}
