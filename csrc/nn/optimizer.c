#include "nn/optimizer.h"

#include <math.h>

#include "nn/kernels.h"

// The threads take Muon's matrices in turn, the largest first.
static int muon_thread(const pf_optimizer *optimizer, const pf_slot *slot) {
    int rank = 0;
    for (int index = 0; index < optimizer->num_slots; index++) {
        const pf_slot *other = &optimizer->slots[index];
        const size_t size = slot->tensor.size, other_size = other->tensor.size;
        rank += other->uses_muon && (other_size > size || (other_size == size && other < slot));
    }
    return rank % optimizer->threads;
}

static pf_optimizer_scratch take_scratch(const pf_optimizer *optimizer, int thread,
                                         pf_arena *arena) {
    double matrix = 0, side = 0;
    for (int index = 0; index < optimizer->num_slots; index++) {
        const pf_slot *slot = &optimizer->slots[index];
        if (!slot->uses_muon || slot->thread != thread) continue;
        const double rows = pf_round_up(slot->tensor.padded_rows, PF_VECTOR);
        const double width = pf_width(&slot->tensor);
        matrix = fmax(matrix, rows * width);
        side = fmax(side, fmin(rows, width));
    }
    pf_optimizer_scratch scratch = {0};
    for (int i = 0; i < 4; i++)
        scratch.muon[i] = pf_take(arena, i < 2 ? matrix : side * side, sizeof(float));
    return scratch;
}

void pf_optimizer_init(pf_optimizer *optimizer, pf_slot *slots, int num_slots, pf_pool *pool,
                       int threads, int isa, pf_arena *arena) {
    *optimizer = (pf_optimizer){
        .kernels = pf_kernels_for(isa),
        .pool = pool,
        .threads = threads,
        .num_slots = num_slots,
        .slots = slots,
    };
    for (int index = 0; index < num_slots; index++) {
        slots[index].thread = muon_thread(optimizer, &slots[index]);
        slots[index].start = optimizer->size;
        optimizer->size += slots[index].tensor.size;
    }
    optimizer->gradient = pf_take(arena, optimizer->size, sizeof(float));
    optimizer->moment1 = pf_take(arena, optimizer->size, sizeof(float));
    optimizer->moment2 = pf_take(arena, optimizer->size, sizeof(float));
    optimizer->spares_used = pf_take(arena, threads, sizeof(int));
    optimizer->scratch = pf_take(arena, threads, sizeof(pf_optimizer_scratch));
    for (int thread = 0; thread < threads; thread++) {
        pf_optimizer_scratch scratch = take_scratch(optimizer, thread, arena);
        if (arena->memory) optimizer->scratch[thread] = scratch;
    }
}

typedef struct {
    const pf_optimizer *optimizer;
    float gradient_scale;
    pf_step step;
} Job;

static pf_span share(const pf_optimizer *optimizer, int thread) {
    const size_t vectors = optimizer->size / PF_VECTOR;
    return (pf_span){vectors * thread / optimizer->threads * PF_VECTOR,
                     vectors * (thread + 1) / optimizer->threads * PF_VECTOR};
}

static void sum_share(void *context, int thread) {
    const Job *job = context;
    const pf_optimizer *optimizer = job->optimizer;
    optimizer->scratch[thread].squared_norm =
        optimizer->kernels->sum_gradients(optimizer, share(optimizer, thread), job->gradient_scale);
}

static void step_share(void *context, int thread) {
    const Job *job = context;
    const pf_optimizer *optimizer = job->optimizer;
    optimizer->kernels->adam(optimizer, &job->step, share(optimizer, thread));
    for (int index = 0; index < optimizer->num_slots; index++) {
        const pf_slot *slot = &optimizer->slots[index];
        if (slot->uses_muon && slot->thread == thread)
            optimizer->kernels->muon(optimizer, &job->step, slot);
    }
}

int pf_optimizer_step(pf_optimizer *optimizer, const pf_optimizer_settings *settings, float scale) {
    Job job = {.optimizer = optimizer, .gradient_scale = scale};
    pf_pool_run(optimizer->pool, sum_share, &job);
    double squared_norm = 0;
    for (int thread = 0; thread < optimizer->threads; thread++)
        squared_norm += optimizer->scratch[thread].squared_norm;
    if (!isfinite(squared_norm)) return 0;

    optimizer->steps++;
    job.step = (pf_step){
        .settings = *settings,
        .scale = (float)fmin(1, settings->max_grad_norm / (sqrt(squared_norm) + 1e-6)),
        .correction1 = (float)(1 - pow(settings->beta1, (double)optimizer->steps)),
        .correction2 = (float)(1 - pow(settings->beta2, (double)optimizer->steps)),
    };
    pf_pool_run(optimizer->pool, step_share, &job);
    return 1;
}
