/* Stands in for libcudart, or with -DHIP for libamdhip64. It finds the driver as NVIDIA's runtime
 * does. */
#include <dlfcn.h>

#include "../test.h"
#include "vendor.h"

typedef int Function(size_t, size_t, size_t, size_t);

static int call(const char *name, size_t first, size_t second, size_t third, size_t fourth) {
    static int (*look_up)(const char *, void *, int, unsigned long long, int *);
    Function *function;
    if (!look_up) {
        CHECK(look_up = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGetProcAddress_v2"));
        CHECK(look_up("cuGetProcAddress", &look_up, 12000, 0, NULL) == 0);
    }
    CHECK(look_up(name, &function, 12000, 0, NULL) == 0);
    return KEEP(function(first, second, third, fourth));
}

#define CALL(name, a, b, c, d) \
    KEEP(call("cu" name, (size_t)(a), (size_t)(b), (size_t)(c), (size_t)(d)))

int API(SetDevice)(int device) { return CALL("CtxSetCurrent", device + 1, 0, 0, 0); }
int API(GetDevice)(int *device) { return CALL("CtxGetDevice", device, 0, 0, 0); }
int API(Malloc)(void **place, size_t bytes) { return CALL("MemAlloc", place, bytes, 0, 0); }
int API(MallocHost)(void **place, size_t bytes) { return CALL("MemAllocHost", place, bytes, 0, 0); }
int API(Free)(void *address) { return CALL("MemFree", address, 0, 0, 0); }
int API(FreeAsync)(void *address, void *stream) {
    return CALL("MemFreeAsync", address, stream, 0, 0);
}
int FREE_HOST(void *address) { return CALL("MemFreeHost", address, 0, 0, 0); }

int API(MallocManaged)(void **place, size_t bytes, unsigned flags) {
    return CALL("MemAllocManaged", place, bytes, flags, 0);
}

int API(MallocPitch)(void **place, size_t *pitch, size_t width, size_t height) {
    return CALL("MemAllocPitch", place, pitch, width, height);
}

int API(Malloc3D)(Pitched *place, Extent extent) {
    return CALL("MemAllocPitch", place, &place->pitch, extent.width, extent.height * extent.depth);
}

int API(MallocAsync)(void **place, size_t bytes, void *stream) {
    return CALL("MemAllocAsync", place, bytes, stream, 0);
}

int API(MallocFromPoolAsync)(void **place, size_t bytes, void *pool, void *stream) {
    return CALL("MemAllocFromPoolAsync", place, bytes, pool, stream);
}

int API(DeviceReset)(void) {
    int device;
    API(GetDevice)(&device);
    return CALL("DevicePrimaryCtxReset", device, 0, 0, 0);
}

#ifdef HIP
int hipMemCreate(size_t *handle, size_t bytes, const Properties *wanted, unsigned long long flags) {
    return CALL("MemCreate", handle, bytes, wanted, flags);
}
int hipMemRelease(size_t handle) { return CALL("MemRelease", handle, 0, 0, 0); }
int hipMemMap(void *, size_t, size_t, size_t, unsigned long long) { return 0; }
int hipMemUnmap(void *, size_t) { return 0; }
#endif
