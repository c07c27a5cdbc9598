/* A library with so much thread storage that the loader takes it from the heap. */
static __thread void *places[1000];

void **place(void) { return places; }
