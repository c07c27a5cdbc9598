/* Native code between two calls of Python code. */

void relay(void (*callback)(void)) {
    callback();
    __asm__ volatile(""); /* No tail call. */
}
