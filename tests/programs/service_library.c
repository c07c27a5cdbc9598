/* What service.c loads late. */
#include "test.h"

void *take(size_t bytes) {
    return KEEP(malloc(bytes)); // @take
}
