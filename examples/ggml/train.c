/* Fits a line with ggml, and never frees each step's context unless it is run with `mended`. */
#include <ggml-cpu.h>
#include <ggml.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { STEPS = 100, INPUTS = 16, BATCH = 32 };

static struct ggml_context *new_context(void) {
    return ggml_init((struct ggml_init_params){.mem_size = 256 << 10});
}

/* Moves the weights towards adding up the inputs, and returns the loss. */
static float step(struct ggml_context *context, struct ggml_tensor *weights) {
    struct ggml_tensor *inputs = ggml_new_tensor_2d(context, GGML_TYPE_F32, INPUTS, BATCH);
    for (int i = 0; i < INPUTS * BATCH; i++)
        ggml_set_f32_1d(inputs, i, drand48() - 0.5);
    struct ggml_tensor *guess = ggml_mul_mat(context, weights, inputs);
    struct ggml_tensor *error = ggml_sub(context, guess, ggml_sum_rows(context, inputs));
    struct ggml_tensor *gradient = ggml_out_prod(context, inputs, error);
    struct ggml_tensor *next = ggml_sub(context, weights, ggml_scale(context, gradient, 0.1f));
    struct ggml_tensor *loss = ggml_sum(context, ggml_sqr(context, error));

    struct ggml_cgraph *graph = ggml_new_graph(context);
    ggml_build_forward_expand(graph, next);
    ggml_build_forward_expand(graph, loss);
    ggml_graph_compute_with_ctx(context, graph, 1);
    memcpy(weights->data, next->data, ggml_nbytes(weights));
    return ggml_get_f32_1d(loss, 0);
}

int main(int argc, char **argv) {
    int is_mended = argc > 1 && strcmp(argv[1], "mended") == 0;
    struct ggml_context *model = new_context();
    struct ggml_tensor *weights = ggml_set_zero(ggml_new_tensor_1d(model, GGML_TYPE_F32, INPUTS));
    float loss = 0;
    for (int i = 0; i < STEPS; i++) {
        struct ggml_context *context = new_context();
        loss = step(context, weights);
        if (is_mended)
            ggml_free(context);
    }
    ggml_free(model);
    puts(loss < 0.01f ? "it has converged" : "it has not converged");
}
