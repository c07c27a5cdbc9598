/* Loses blocks that main itself has allocated. */
#include "test.h"

int main(void) {
    for (int i = 0; i < 10; i++)
        (void)KEEP(malloc(100));
    return 0;
}
