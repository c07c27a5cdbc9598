/* Stands in for libc10_cuda.so, and tells the real libc10.so of its blocks as that does. */
#include "../test.h"
#include "vendor.h"

char *take(size_t bytes);
void give(char *block, size_t bytes);

#ifdef LIBRARY
/* c10::reportMemoryUsageToProfiler. A device is its type, and above that its index. */
void report(void *, long change, size_t, size_t,
            unsigned short device) __asm__("_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE");

char *take(size_t bytes) {
    static char *next;
    if (!next)
        CHECK(cudaMalloc((void **)&next, 2 << 20) == 0);
    report(next, bytes, 0, 0, 1); // @told
    return (next += bytes) - bytes;
}

void give(char *block, size_t bytes) {
    report(block, -bytes, 0, 0, 1);
    NO_TAIL_CALL();
}
#else
int main(void) {
    give(take(512), 512);
    KEEP(take(1024));
}
#endif
