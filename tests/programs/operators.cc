// Hazard 13: every form of new and delete, bad_alloc and a new_handler. Also built as a plugin.
#include "test.h"
#include <cstdint>
#include <new>

static volatile std::size_t huge = SIZE_MAX / 4;
static const std::align_val_t wide{256};
static char *reserve;

static void give_up() {
    delete[] reserve;
    KEEP(malloc(209)); // @handler
    std::set_new_handler(nullptr);
}

template <class Call> static bool throws(Call call) {
    try {
        KEEP(call());
        return false;
    } catch (const std::bad_alloc &) {
        return true;
    }
}

extern "C" int run() {
    using std::nothrow;
    ::operator delete(KEEP(::operator new(1)));
    ::operator delete(KEEP(::operator new(1)), 1);
    ::operator delete(KEEP(::operator new(1, nothrow)), nothrow);
    ::operator delete(KEEP(::operator new(1, wide)), wide);
    ::operator delete(KEEP(::operator new(1, wide)), 1, wide);
    ::operator delete(KEEP(::operator new(1, wide, nothrow)), wide, nothrow);
    ::operator delete[](KEEP(::operator new[](0)));
    ::operator delete[](KEEP(::operator new[](1)), 1);
    ::operator delete[](KEEP(::operator new[](1, nothrow)), nothrow);
    ::operator delete[](KEEP(::operator new[](1, wide)), wide);
    ::operator delete[](KEEP(::operator new[](1, wide)), 1, wide);
    ::operator delete[](KEEP(::operator new[](1, wide, nothrow)), wide, nothrow);

    CHECK(throws([] { return ::operator new(huge); }));
    CHECK(throws([] { return ::operator new[](huge); }));
    CHECK(throws([] { return ::operator new[](huge, wide); }));
    CHECK(KEEP(::operator new(huge, nothrow)) == nullptr);
    CHECK(KEEP(::operator new[](huge, wide, nothrow)) == nullptr);
    reserve = KEEP(new char[5000]);
    std::set_new_handler(give_up);
    CHECK(throws([] { return ::operator new(huge); }));

    KEEP(::operator new(201));                                         // @new
    KEEP(::operator new[](202));                                       // @news
    KEEP(::operator new(203, nothrow));                                // @new_nothrow
    KEEP(::operator new[](204, nothrow));                              // @news_nothrow
    CHECK(std::uintptr_t(KEEP(::operator new(205, wide))) % 256 == 0); // @new_aligned
    KEEP(::operator new[](206, wide));                                 // @news_aligned
    KEEP(::operator new(207, wide, nothrow));                          // @new_aligned_nothrow
    KEEP(::operator new[](208, wide, nothrow));                        // @news_aligned_nothrow
    return 0;
}

int main() { return run(); }
