// thread_locals COUNT: hazard 3. In that many threads, and in main's, the destructor of a
// thread_local frees its block and leaves another.
#include "test.h"
#include <thread>

struct Local {
    char *held = new char[841];

    ~Local() {
        delete[] held;
        KEEP(new char[842]); // @destructor
    }
};

static thread_local Local local;

NOINLINE static void touch() { KEEP(local.held); }

int main(int argc, char **argv) {
    CHECK(argc == 2);
    for (int i = atoi(argv[1]); i > 0; i--)
        std::thread(touch).join();
    touch();
    return 0;
}
