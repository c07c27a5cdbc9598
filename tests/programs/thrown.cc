// thrown COUNT: hazard 21. A new_handler leaves the hook of new by an exception that often, and
// then by the cancellation of its thread. A block is left from the same call after each exception,
// and one by a destructor that each unwinding runs.
#include "test.h"
#include <cstdint>
#include <new>
#include <pthread.h>

struct Refusal {};

struct Unwound {
    ~Unwound() { KEEP(new char[921]); }
};

static void refuse() {
    pthread_testcancel();
    throw Refusal();
}

NOINLINE static void leave(std::size_t bytes) {
    KEEP(new char[bytes]); // @leave
}

NOINLINE static void fail() {
    Unwound unwound;
    leave(KEEP(SIZE_MAX / 4));
}

static void *work(void *count) {
    for (long i = 0; i < long(count); i++) {
        try {
            fail();
        } catch (const Refusal &) {
            leave(KEEP(922));
        }
    }
    pthread_cancel(pthread_self());
    fail();
    return nullptr;
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    std::set_new_handler(refuse);
    pthread_t thread;
    void *result;
    CHECK(!pthread_create(&thread, nullptr, work, reinterpret_cast<void *>(atol(argv[1]))));
    CHECK(!pthread_join(thread, &result) && result == PTHREAD_CANCELED);
    return 0;
}
