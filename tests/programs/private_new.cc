// A library whose own `new` no hook can see, and a program that deletes what it makes.
#include <new>

#include "test.h"

int *make();

#ifdef LIBRARY
int *make() { return KEEP(new int(1)); }
#else
int main() { delete make(); }
#endif
