/* Keeps tensors of several kinds in a context of ggml's that it has reset, and frees another. */
#include <ggml.h>
#include <stdio.h>

int main(void) {
    struct ggml_context *kept = ggml_init((struct ggml_init_params){.mem_size = 1 << 20});
    struct ggml_context *gone = ggml_init((struct ggml_init_params){.mem_size = 1 << 20});
    struct ggml_context *plan = ggml_init((struct ggml_init_params){1 << 20, NULL, true});
    for (int i = 0; i < 7; i++)
        ggml_new_tensor_1d(kept, GGML_TYPE_F32, 10);
    ggml_reset(kept);
    struct ggml_tensor *table = ggml_new_tensor_2d(kept, GGML_TYPE_F16, 64, 8); // @table
    ggml_transpose(kept, table);                                                // @transposed
    ggml_new_tensor_1d(kept, GGML_TYPE_Q4_0, 256);                              // @quantized
    ggml_new_tensor_3d(plan, GGML_TYPE_I32, 2, 3, 4);                           // @planned
    struct ggml_tensor *heads = ggml_new_tensor_3d(gone, GGML_TYPE_F32, 8, 2, 3);
    struct ggml_tensor *places = ggml_new_tensor_1d(gone, GGML_TYPE_I32, 3);
    struct ggml_tensor *turned =
        ggml_rope_ext(gone, heads, places, NULL, 8, 0, 512, 10000.f, .5f, .25f, 1.5f, 32.f, 2.f);
    for (int i = 0; i < 11; i++)
        printf("%x ", turned->op_params[i]);
    ggml_free(gone);
}
