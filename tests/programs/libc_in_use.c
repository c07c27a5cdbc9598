/* libc_in_use ROUNDS: hazard 5. Threads use the locale, the environment, a stream and a user's
 * entry, which all lie in libc's own blocks, while the process exits. The last exit handler, which
 * runs after every destructor, waits until each has done ROUNDS more. */
#define _GNU_SOURCE
#include "test.h"
#include <locale.h>
#include <pthread.h>
#include <pwd.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>
#include <wctype.h>

#define THREADS 2

static atomic_long done[THREADS];
static long rounds;
static struct passwd *root;

static void *use_libc(void *count) {
    FILE *zeros = fopen("/dev/zero", "r");
    for (;; ++*(atomic_long *)count) {
        char text[4096];
        wchar_t wide;
        struct passwd entry, *found;
        CHECK(mbstowcs(&wide, "\xc3\xa9", 1) == 1 && towupper(wide) == 0xc9);
        CHECK(strcmp(getenv("IN_USE") ?: "", "yes") == 0);
        CHECK(getpwuid_r(0, &entry, text, sizeof text, &found) == 0 && found != NULL);
        CHECK(strcmp(root->pw_name, found->pw_name) == 0);
        CHECK(fgetc(zeros) == 0);
    }
    return NULL;
}

static void await_rounds(void) {
    for (int i = 0; i < THREADS; i++)
        for (long goal = done[i] + rounds; done[i] < goal;)
            usleep(100);
}

static void after_destructors(int status, void *unused) {
    (void)unused;
    await_rounds();
    KEEP(malloc(831)); // @last
    printf("exiting with %d\n", status);
}

static void earliest(void) { on_exit(after_destructors, NULL); }

__attribute__((section(".preinit_array"), used)) static void (*entry)(void) = earliest;

int main(int argc, char **argv) {
    CHECK(argc == 2);
    rounds = atol(argv[1]);
    CHECK(setlocale(LC_ALL, "C.UTF-8") != NULL);
    CHECK(setenv("IN_USE", "yes", 1) == 0);
    CHECK((root = getpwuid(0)) != NULL);
    pthread_t thread;
    for (int i = 0; i < THREADS; i++)
        CHECK(!pthread_create(&thread, NULL, use_libc, &done[i]));
    await_rounds();
    return 0;
}
