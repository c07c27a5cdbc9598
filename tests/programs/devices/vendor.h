/* The part of CUDA's and HIP's interface that the tests use, with the vendors' ABI. */
#pragma once
#include <stddef.h>

#ifdef HIP
#define API(name) hip##name
#define VIRTUAL(name) hipMem##name
#define FREE_HOST hipHostFree
#else
#define API(name) cuda##name
#define VIRTUAL(name) cuMem##name
#define FREE_HOST cudaFreeHost
#endif

enum { INVALID = 1, OUT_OF_MEMORY = 2, NOT_FOUND = 500 };

typedef struct {
    size_t width, height, depth;
} Extent;

typedef struct {
    void *address;
    size_t pitch, width, height;
} Pitched;

typedef struct {
    int type, handle_types, place, device;
    void *rest[2];
} Properties;

int API(SetDevice)(int device);
int API(GetDevice)(int *device);
int API(Malloc)(void **place, size_t bytes);
int API(MallocManaged)(void **place, size_t bytes, unsigned flags);
int API(MallocPitch)(void **place, size_t *pitch, size_t width, size_t height);
int API(Malloc3D)(Pitched *place, Extent extent);
int API(MallocHost)(void **place, size_t bytes);
int API(MallocAsync)(void **place, size_t bytes, void *stream);
int API(MallocFromPoolAsync)(void **place, size_t bytes, void *pool, void *stream);
int API(Free)(void *address);
int API(FreeAsync)(void *address, void *stream);
int FREE_HOST(void *address);
int API(DeviceReset)(void);

int VIRTUAL(Create)(size_t *handle, size_t bytes, const Properties *, unsigned long long flags);
int VIRTUAL(Release)(size_t handle);
int VIRTUAL(Map)(void *address, size_t bytes, size_t offset, size_t handle,
                 unsigned long long flags);
int VIRTUAL(Unmap)(void *address, size_t bytes);
