/* A library with the names of PyTorch's and ND4J's, whose objects are too small to be theirs. With
   -DUSER, a program that keeps one tensor of each. */
#include <stdlib.h>

void construct(void *, long keys, long dtype) __asm__("_ZN3c1010TensorImplC2ENS_14DispatchKeySetE");
void destroy(void *) __asm__("_ZN3c1010TensorImplD2Ev");
void *allocateDataBuffer(long elements, int dtype, int both);
void *dbCreateView(void *, long length, long offset);
void deleteDataBuffer(void *);

#ifdef USER
int main(void) {
    static long tensors[2][40];
    construct(tensors[0], 1, 6);
    construct(tensors[1], 1, 6);
    destroy(tensors[0]);
    deleteDataBuffer(dbCreateView(allocateDataBuffer(10, 5, 0), 4, 0));
}
#else
void construct(void *tensor, long keys, long dtype) {
    for (int i = 0; i < 40; i++)
        ((long *)tensor)[i] = keys + dtype + i;
}
void destroy(void *tensor) { *(long *)tensor = 0; }
void *allocateDataBuffer(long elements, int dtype, int both) {
    return (void *)(elements + dtype + both);
}
void *dbCreateView(void *base, long length, long offset) { return (char *)base + length + offset; }
void deleteDataBuffer(void *handle) { (void)handle; }
#endif
