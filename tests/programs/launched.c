/* Prints its arguments, and its environment if that is a small one. Leaves a block; exits with 3.
 */
#include "test.h"

int main(int argc, char **argv, char **environment) {
    for (int i = 1; i < argc; i++)
        puts(argv[i]);
    for (char **entry = environment; getenv("ONLY") && *entry; entry++)
        puts(*entry);
    KEEP(malloc(1203)); // @launched
    return 3;
}
