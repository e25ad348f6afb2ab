// A fork-join thread pool for work that lasts microseconds.
#pragma once

typedef struct pf_pool pf_pool;
typedef void pf_task(void *context, int part);

// A pool that splits work in `parts`, with a thread for each but the first. Null if out of memory.
pf_pool *pf_pool_create(int parts);

// Calls task(context, part) once for each part, and returns when all have. The caller runs part 0,
// then any part whose thread has not begun it, so parts must not wait for each other. That keeps
// the pool working on busy cores and after a fork.
void pf_pool_run(pf_pool *pool, pf_task *task, void *context);

void pf_pool_destroy(pf_pool *pool);
