/* With -DLIBRARY, what shows of a HotSpot that only interprets. Else a program that starts it. */
#include "test.h"
#include <dripline.h>
#include <sys/mman.h>

#ifdef LIBRARY
long gHotSpotVMStructs, gHotSpotVMStructEntryArrayStride, gHotSpotVMStructEntryTypeNameOffset,
    gHotSpotVMStructEntryFieldNameOffset, gHotSpotVMStructEntryOffsetOffset,
    gHotSpotVMStructEntryAddressOffset, gHotSpotVMTypes, gHotSpotVMTypeEntryArrayStride,
    gHotSpotVMTypeEntryTypeNameOffset, gHotSpotVMTypeEntrySizeOffset;

int JNI_CreateJavaVM(void) {
    return mmap(NULL, 1 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED;
}
#else
int JNI_CreateJavaVM(void);

int main(void) {
    dripline_left left;
    CHECK(dripline_left_since("start", 0, &left, sizeof left) == DRIPLINE_OK);
    CHECK(!JNI_CreateJavaVM());
    CHECK(dripline_left_since("start", 0, &left, sizeof left) == DRIPLINE_FAILED);
}
#endif
