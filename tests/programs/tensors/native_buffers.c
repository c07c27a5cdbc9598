/* Takes ND4J's buffers through the states that only its C++ side reaches, by its own symbols. */
#include <dlfcn.h>
#include <stddef.h>

#include "../test.h"

enum { FLOAT = 5 };

typedef void *Function(void *, ...);

#define CALL(symbol, ...) KEEP(((Function *)dlsym(library, symbol))(__VA_ARGS__))
#define BUFFER(method, ...) CALL("_ZN2sd10DataBuffer" method, __VA_ARGS__)
#define WORKSPACE(method, ...) CALL("_ZN2sd6memory9Workspace" method, __VA_ARGS__)
#define SIZED "C1EmNS_8DataTypeEPNS_6memory9WorkspaceEb"

static struct {
    void *primary;
    char rest[1016];
} sides, source, moved, inside, spilled, workspace, passing;

int main(int, char **arguments) {
    void *library = dlopen(arguments[1], RTLD_NOW);
    CHECK(library);
    static float special[25];
    BUFFER("C1EPvS1_mNS_8DataTypeEbbPNS_6memory9WorkspaceE", &sides, KEEP(malloc(100)), special,
           100L, FLOAT, 1, 0, NULL);
    BUFFER(SIZED, &source, 400L, FLOAT, NULL, 0);
    BUFFER("C1EOS0_", &moved, &source);
    BUFFER("D1Ev", &source);
    WORKSPACE("C1Exx", &passing, 64L, 0L);
    WORKSPACE("13allocateBytesEx", &passing, 128L);
    WORKSPACE("4initExx", &passing, 256L, 0L);
    WORKSPACE("D1Ev", &passing);
    WORKSPACE("C1Exx", &workspace, 1000L, 0L);
    BUFFER(SIZED, &inside, 800L, FLOAT, &workspace, 0);
    BUFFER(SIZED, &spilled, 2000L, FLOAT, &workspace, 0);
    printf("buffer sides %p\nbuffer moved %p\n", sides.primary, moved.primary);
    printf("buffer inside %p\nbuffer spilled %p\n", inside.primary, spilled.primary);
    fflush(stdout);

    void *handle = CALL("dbAllocateDataBuffer", (void *)10, FLOAT, 1);
    CALL("deleteDataBuffer", handle);
    CALL("dbCreateView", handle, 4L, 0L); // @destroyed
    _Exit(0);
}
