/* What busy.py loads, calls and unloads. */
#include <stdlib.h>
#include <string.h>

/* Whether the text is still the same in a block that has grown to that size. */
int survives(const char *text, int size) {
    char *block = realloc(strdup(text), strlen(text) + 1 + size);
    int is_same = block && strcmp(block, text) == 0;
    free(block);
    return is_same;
}
