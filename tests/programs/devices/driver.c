/* Stands in for libcuda.so.1, with two devices. Its addresses have no memory behind them.
 * Like the real one, it answers cuGetProcAddress with functions that it does not export. */
#include <string.h>

#include "vendor.h"

enum { MOST = 4096, ALIGNMENT = 512 };
typedef enum { GONE, ON_DEVICE, ON_HOST, POOLED, HANDLE } Sort;

static struct {
    Sort sort;
    int device;
} all[MOST];
static size_t count;
static __thread int current;

static int make(void **place, size_t bytes, Sort sort, int device) {
    if (bytes >> 40 || count == MOST)
        return OUT_OF_MEMORY;
    all[count].sort = sort, all[count].device = device;
    *place = (void *)((size_t)2 << 44 | count++ << 32);
    return 0;
}

static size_t index_of(void *address) {
    size_t index = ((size_t)address ^ (size_t)2 << 44) >> 32;
    return index < count && (unsigned)(size_t)address == 0 ? index : MOST - 1;
}

static int release(void *address, Sort one, Sort other) {
    Sort *sort = &all[index_of(address)].sort;
    if (address && *sort != one && *sort != other)
        return INVALID;
    *sort = GONE;
    return 0;
}

static int plain(void **place, size_t bytes) { return make(place, bytes, ON_DEVICE, current); }
static int managed(void **place, size_t bytes) { return make(place, bytes, ON_DEVICE, current); }
static int pinned(void **place, size_t bytes) { return make(place, bytes, ON_HOST, current); }
static int streamed(void **place, size_t bytes) { return make(place, bytes, POOLED, current); }
/* A pool goes by the index of its device. */
static int pooled(void **place, size_t bytes, size_t pool) {
    return make(place, bytes, POOLED, pool);
}
static int pitched(void **place, size_t *pitch, size_t width, size_t height) {
    *pitch = (width + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    return make(place, *pitch * height, ON_DEVICE, current);
}
static int free_device(void *address) { return release(address, ON_DEVICE, POOLED); }
static int free_streamed(void *address) { return release(address, POOLED, ON_DEVICE); }
static int free_pinned(void *address) { return release(address, ON_HOST, ON_HOST); }
static int reset(int device) {
    for (size_t index = 0; index < count; index++) {
        if (all[index].device == device && all[index].sort < POOLED)
            all[index].sort = GONE;
    }
    return 0;
}

int cuCtxSetCurrent(size_t context) { return current = context - 1, 0; }
int cuCtxGetCurrent(size_t *context) { return *context = current + 1, 0; }
int cuCtxGetDevice(int *device) { return *device = current, 0; }
int cuCtxDestroy_v2(size_t context) { return reset(context - 1); }
int cuMemAlloc_v2(void **place, size_t bytes) { return plain(place, bytes); }
int cuMemFree_v2(void *address) { return free_device(address); }
int cuPointerGetAttribute(int *device, int attribute, void *address) {
    *device = all[index_of(address)].device;
    return attribute == 9 ? 0 : INVALID;
}
/* Memory that another process has made. */
int cuIpcImport(void **place) { return make(place, 1, ON_DEVICE, current); }

int cuMemCreate(size_t *handle, size_t bytes, const Properties *wanted, unsigned long long) {
    return make((void **)handle, bytes, HANDLE, wanted->device);
}
int cuMemRelease(size_t handle) { return release((void *)handle, HANDLE, HANDLE); }
int cuMemMap(void *, size_t, size_t, size_t, unsigned long long) { return 0; }
int cuMemUnmap(void *, size_t) { return 0; }

static int look_up(const char *name, void **place, int, unsigned long long, int *) {
    static const struct {
        const char *name;
        void *function;
    } functions[] = {
        {"cuMemAlloc", plain},
        {"cuMemAllocManaged", managed},
        {"cuMemAllocPitch", pitched},
        {"cuMemAllocHost", pinned},
        {"cuMemAllocAsync", streamed},
        {"cuMemAllocFromPoolAsync", pooled},
        {"cuMemFree", free_device},
        {"cuMemFreeAsync", free_streamed},
        {"cuMemFreeHost", free_pinned},
        {"cuDevicePrimaryCtxReset", reset},
        {"cuCtxSetCurrent", cuCtxSetCurrent},
        {"cuCtxGetDevice", cuCtxGetDevice},
        {"cuMemCreate", cuMemCreate},
        {"cuMemRelease", cuMemRelease},
        {"cuGetProcAddress", look_up},
    };
    for (size_t index = 0; index < sizeof functions / sizeof *functions; index++) {
        if (strcmp(name, functions[index].name) == 0)
            return *place = functions[index].function, 0;
    }
    return NOT_FOUND;
}

int cuGetProcAddress_v2(const char *name, void **place, int version, unsigned long long flags,
                        int *how) {
    return look_up(name, place, version, flags, how);
}
