// mlp_passes TANH INPUTS SIZE...: runs a random MLP forward and backward on one tile, for the loss
// sum(outputs^2) / 2. Prints its matrices, each followed by its gradient.
#include "env/random.h"
#include "nn/kernels/mlp.h"
#include "program.h"

enum { COUNT = 48, MOST_INPUTS = 64 };

static void print_matrix(const char *after, const float *values, int rows, int columns,
                         size_t row_stride, size_t column_stride) {
    for (int row = 0; row < rows; row++) {
        printf(row ? ", [" : "[[");
        for (int column = 0; column < columns; column++)
            printf(column ? ", %.9g" : "%.9g", values[row * row_stride + column * column_stride]);
        printf("]");
    }
    printf("]%s", after);
}

static void print_tensor(const pf_tensor *tensor) {
    const float *arrays[] = {pf_weights(tensor), pf_gradient(tensor, 0)};
    for (int i = 0; i < 2; i++) {
        if (tensor->is_transposed)
            print_matrix(", ", arrays[i], tensor->columns, tensor->rows, 1, tensor->pitch);
        else
            print_matrix(", ", arrays[i], tensor->rows, tensor->columns, tensor->pitch, 1);
    }
}

static void randomize(const pf_tensor *tensor, Rng *rng) {
    for (int row = 0; row < tensor->rows; row++)
        for (int column = 0; column < tensor->columns; column++)
            pf_weights(tensor)[row * tensor->pitch + column] = pf_uniform(rng, -0.3f, 0.3f);
}

int main(int argc, char **argv) {
    const int features = atoi(argv[2]), layers = argc - 3;
    int sizes[PF_MAX_HIDDEN_LAYERS + 1];
    for (int i = 0; i < layers; i++) sizes[i] = atoi(argv[3 + i]);
    static pf_mlp mlp;
    INIT(pf_mlp_init, &mlp, features, sizes, layers, atoi(argv[1]) ? PF_TANH : PF_RELU, 0, 1);

    Rng rng = pf_seeded_rng(0);
    for (int i = 0; i < layers; i++) {
        randomize(&mlp.layers[i].weight, &rng);
        randomize(&mlp.layers[i].bias, &rng);
    }
    static float inputs[PF_TILE * MOST_INPUTS];
    for (int i = 0; i < COUNT * features; i++) inputs[i] = pf_uniform(&rng, -1.0f, 1.0f);

    static _Alignas(64) pf_column grad_inputs[MOST_INPUTS];
    begin_backward(&mlp, 0);
    forward(&mlp, 0, inputs, COUNT); // for this loss, the outputs are their own gradient
    backward(&mlp, 0, 0, inputs, COUNT);
    input_gradient(&mlp, 0, COUNT, 0, grad_inputs);

    printf("[");
    for (int i = 0; i < layers; i++) {
        print_tensor(&mlp.layers[i].weight);
        print_tensor(&mlp.layers[i].bias);
    }
    print_matrix(", ", inputs, COUNT, features, features, 1);
    print_matrix("]\n", grad_inputs[0], COUNT, features, 1, PF_TILE);
}
