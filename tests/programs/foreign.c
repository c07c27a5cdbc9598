/* A program for a libc whose headers are not at hand: musl, or the 32-bit glibc. */
int puts(const char *);
void exit(int);

__attribute__((force_align_arg_pointer)) void _start(void) {
    puts("foreign");
    exit(3);
}
