// Names of every kind: a namespace, a method, a template, a static function, and inlining.
#include "test.h"

namespace shop {

__attribute__((always_inline)) inline char *make_label(int bytes) {
    return KEEP(new char[bytes]); // @inlined
}

struct Cart {
    NOINLINE void add(int bytes);
};

void Cart::add(int bytes) {
    KEEP(make_label(bytes)); // @method
}

template <class Item> NOINLINE void stock(Cart &cart) {
    cart.add(KEEP(1001)); // @template
    NO_TAIL_CALL();
}

} // namespace shop

NOINLINE static void open_shop(long) {
    shop::Cart cart;
    shop::stock<double>(cart); // @static
    NO_TAIL_CALL();
}

int main() {
    open_shop(KEEP(1L)); // @main
    return 0;
}
