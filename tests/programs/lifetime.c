/* Hazard 2: allocates before libc is initialised. */
#include "test.h"

int linked(void);

static void earliest(void) {
    KEEP(malloc(403)); // @preinit
}

__attribute__((section(".preinit_array"), used)) static void (*entry)(void) = earliest;

int main(void) { return linked(); }
