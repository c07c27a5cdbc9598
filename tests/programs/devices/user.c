/* Uses two devices in the way that its argument names. */
#include <dlfcn.h>
#include <string.h>

#include "../test.h"
#include "vendor.h"

enum { MIB = 1 << 20 };

#define OK(call) CHECK((call) == 0)

static void *driver(const char *name) { return dlsym(dlopen("libcuda.so.1", RTLD_NOW), name); }

/* Each line leaves one. */
NOINLINE static void keep(void) {
    void *at, *range = (void *)((size_t)3 << 44);
    size_t pitch, handle;
    Pitched volume;
    OK(API(Malloc)(&at, 1000));                      // @plain
    OK(API(MallocManaged)(&at, 2000, 1));            // @managed
    OK(API(MallocPitch)(&at, &pitch, 100, 3));       // @pitched
    OK(API(Malloc3D)(&volume, (Extent){600, 2, 5})); // @volume
    OK(API(MallocHost)(&at, MIB));                   // @pinned
    OK(API(SetDevice)(1));
    OK(API(MallocAsync)(&at, 3000, NULL)); // @async
    OK(API(SetDevice)(0));
    OK(API(MallocFromPoolAsync)(&at, 4000, (void *)POOL, NULL)); // @pool
    Properties second = {.type = 1, .place = 1, .device = 1};
    OK(VIRTUAL(Create)(&handle, 2 * MIB, &second, 0)); // @virtual
    OK(VIRTUAL(Map)(range, 2 * MIB, 0, handle, 0));
    OK(VIRTUAL(Release)(handle));
}

NOINLINE static void tidy(void) {
    void *at, *range = (void *)((size_t)4 << 44);
    size_t handle;
    OK(API(Free)(NULL));
    OK(API(Malloc)(&at, 8 * MIB));
    OK(API(FreeAsync)(at, NULL));
    OK(API(MallocAsync)(&at, MIB, NULL));
    OK(API(Free)(at));
    OK(API(MallocHost)(&at, 4 * MIB));
    free(KEEP(malloc(4 * MIB)));
    OK(FREE_HOST(at));
    Properties first = {.type = 1, .place = 1};
    OK(VIRTUAL(Create)(&handle, 2 * MIB, &first, 0));
    OK(VIRTUAL(Map)(range, 2 * MIB, 0, handle, 0));
    OK(VIRTUAL(Release)(handle));
    OK(VIRTUAL(Unmap)(range, 2 * MIB));
    OK(API(Malloc)(&at, MIB));
    OK(API(DeviceReset)());

    int (*import)(void **) = driver("cuIpcImport"), (*destroy)(size_t) = driver("cuCtxDestroy_v2");
    int (*allocate)(void **, size_t) = driver("cuMemAlloc_v2");
    OK(import(&at));
    OK(API(Free)(at));
    OK(allocate(&at, MIB));
    OK(destroy(1));
}

NOINLINE static void misuse(void) {
    char *at;
    OK(API(Malloc)((void **)&at, 4096));     // @made
    CHECK(API(Free)(at + 17));               // @interior
    OK(API(Free)(at));                       // @freed
    CHECK(API(Free)(at));                    // @double
    OK(API(MallocHost)((void **)&at, 4096)); // @host
    CHECK(API(Free)(at));                    // @family
    OK(FREE_HOST(at));
    CHECK(API(Free)((void *)64));                       // @invalid
    CHECK(API(Malloc)((void **)&at, (size_t)-1 >> 20)); // @absurd
}

NOINLINE static void fill(void) {
    int count = 0, status = 0;
    void *at;
    OK(API(SetDevice)(1));
    while (count < 16 && !(status = API(Malloc)(&at, MIB))) // @filled
        count++;
    printf("%d %d\n", count, status);
}

int main(int, char **arguments) {
    if (strcmp(arguments[1], "keep") == 0)
        tidy(), keep();
    if (strcmp(arguments[1], "misuse") == 0)
        misuse();
    if (strcmp(arguments[1], "fill") == 0)
        fill();
}
