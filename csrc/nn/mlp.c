#include "nn/mlp.h"

static pf_layer hidden_layer(pf_parameters *parameters, int inputs, size_t padded_inputs,
                             int outputs) {
    const size_t width = pf_round_up(outputs, PF_VECTOR);
    // Rows a whole kibibyte apart would all compete for a few sets of the cache.
    const size_t pitch = width + (width % 256 == 0 ? PF_VECTOR : 0);
    pf_layer layer = {.weight = pf_add_matrix(parameters, inputs, outputs, padded_inputs, pitch)};
    layer.weight.is_transposed = 1;
    layer.bias = pf_add_matrix(parameters, 1, outputs, 1, pitch);
    return layer;
}

static void lay_out(pf_mlp *mlp, const int *sizes) {
    pf_parameters *parameters = &mlp->parameters;
    int inputs = mlp->inputs;
    size_t padded_inputs = inputs, pitch = 0;
    for (int index = 0; index < mlp->hidden_layers; index++) {
        mlp->layers[index] = hidden_layer(parameters, inputs, padded_inputs, sizes[index]);
        inputs = sizes[index];
        padded_inputs = pf_width(&mlp->layers[index].weight);
        pitch = mlp->layers[index].weight.pitch;
    }
    if (mlp->state_size) mlp->gates = hidden_layer(parameters, inputs, padded_inputs, 3 * inputs);
    pf_layer *last = &mlp->layers[mlp->hidden_layers];
    last->weight = pf_add_matrix(parameters, mlp->outputs, inputs, mlp->outputs, pitch);
    last->bias = pf_add_vector(parameters, mlp->outputs);
}

static pf_mlp_scratch take_scratch(const pf_mlp *mlp, pf_arena *arena) {
    pf_mlp_scratch scratch = {.outputs = pf_take(arena, mlp->outputs, sizeof(pf_column))};
    for (int index = 0; index < mlp->hidden_layers; index++) {
        const pf_tensor *weight = &mlp->layers[index].weight;
        scratch.hidden[index] = pf_take(arena, weight->pitch, sizeof(pf_column));
        if (index == 0) continue;
        const double size = (double)pf_width(weight) * mlp->layers[index - 1].weight.pitch;
        scratch.transposed[index] = pf_take(arena, size, sizeof(float));
    }
    if (!mlp->state_size) return scratch;
    const size_t pitch = mlp->layers[mlp->hidden_layers - 1].weight.pitch;
    scratch.core.gates = pf_take(arena, mlp->gates.weight.pitch, sizeof(pf_column));
    scratch.core.memory = pf_take(arena, pitch, sizeof(pf_column));
    scratch.core.mixed = pf_take(arena, pitch, sizeof(pf_column));
    scratch.core.carry = pf_take(arena, pitch, sizeof(float));
    scratch.core.transposed =
        pf_take(arena, (double)pf_width(&mlp->gates.weight) * pitch, sizeof(float));
    return scratch;
}

void pf_mlp_init(pf_mlp *mlp, int inputs, const int *sizes, int layers, pf_activation activation,
                 int has_core, int threads, pf_arena *arena) {
    *mlp = (pf_mlp){
        .inputs = inputs,
        .outputs = sizes[layers - 1],
        .hidden_layers = layers - 1,
        .activation = activation,
        .state_size = has_core ? sizes[layers - 2] : 0,
    };
    lay_out(mlp, sizes);
    pf_parameters_init(&mlp->parameters, threads, arena);
    mlp->scratch = pf_take(arena, threads, sizeof(pf_mlp_scratch));
    for (int thread = 0; thread < threads; thread++) {
        pf_mlp_scratch scratch = take_scratch(mlp, arena);
        if (arena->memory) mlp->scratch[thread] = scratch;
    }
}
