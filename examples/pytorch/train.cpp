// Fits a line with libtorch, and loses each step's prediction unless it is run with `mended`.
#include <ATen/ops/addmm.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/zeros.h>

#include <cstdio>

int main(int argc, char **) {
    const bool is_mended = argc > 1;
    at::Tensor weights = at::zeros({16, 4}), bias = at::zeros({4});
    const at::Tensor truth = at::randn({16, 4});
    float loss = 0;
    for (int step = 0; step < 100; step++) {
        const at::Tensor inputs = at::randn({32, 16});
        auto *prediction = new at::Tensor(at::addmm(bias, inputs, weights));
        const at::Tensor error = prediction->sub(inputs.mm(truth));
        weights.sub_(inputs.t().mm(error), 0.01);
        loss = error.square().mean().item<float>();
        if (is_mended)
            delete prediction;
    }
    std::printf("%s\n", loss < 0.01 ? "it has converged" : "it has not converged");
}
