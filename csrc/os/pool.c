#include "os/pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// A waiter polls, then yields its core between polls; an idle thread sleeps after about 200 us.
enum { POLLS = 300, YIELDS = 600 };
enum { IDLE, POSTED, TAKEN, QUIT };

typedef struct {
    _Alignas(128) atomic_int state; // POSTED releases task and context; IDLE releases the results
    pf_task *task;
    void *context;
    pf_pool *pool;
    pthread_t thread;
    int part, has_thread;
} Slot;

struct pf_pool {
    int parts;
    pid_t owner; // a forked child has the pool but none of its threads
    atomic_int sleepers;
    pthread_mutex_t mutex;
    pthread_cond_t posted;
    Slot slots[];
};

static void relax(int attempt) {
    if (attempt >= POLLS) {
        sched_yield();
        return;
    }
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static int run_if_posted(Slot *slot) {
    int expected = POSTED;
    if (atomic_load_explicit(&slot->state, memory_order_relaxed) != POSTED ||
        !atomic_compare_exchange_strong(&slot->state, &expected, TAKEN))
        return 0;
    slot->task(slot->context, slot->part);
    atomic_store_explicit(&slot->state, IDLE, memory_order_release);
    return 1;
}

// Either this sees the new state or `wake` sees the sleeper: both sides are sequentially
// consistent.
static void sleep_while_idle(Slot *slot) {
    pf_pool *pool = slot->pool;
    pthread_mutex_lock(&pool->mutex);
    atomic_fetch_add(&pool->sleepers, 1);
    if (atomic_load(&slot->state) == IDLE) pthread_cond_wait(&pool->posted, &pool->mutex);
    atomic_fetch_sub(&pool->sleepers, 1);
    pthread_mutex_unlock(&pool->mutex);
}

static void wake(pf_pool *pool) {
    if (atomic_load(&pool->sleepers) == 0 || getpid() != pool->owner) return;
    pthread_mutex_lock(&pool->mutex);
    pthread_cond_broadcast(&pool->posted);
    pthread_mutex_unlock(&pool->mutex);
}

static void *serve(void *argument) {
    Slot *slot = argument;
    for (int attempt = 0; atomic_load_explicit(&slot->state, memory_order_relaxed) != QUIT;) {
        if (run_if_posted(slot)) {
            attempt = 0;
        } else if (attempt < POLLS + YIELDS) {
            relax(attempt++);
        } else {
            sleep_while_idle(slot);
            attempt = 0;
        }
    }
    return NULL;
}

pf_pool *pf_pool_create(int parts) {
    size_t bytes = sizeof(pf_pool) + parts * sizeof(Slot);
    pf_pool *pool = aligned_alloc(_Alignof(pf_pool), bytes);
    if (!pool) return NULL;
    memset(pool, 0, bytes);
    pool->parts = parts;
    pool->owner = getpid();
    pthread_mutex_init(&pool->mutex, NULL);
    pthread_cond_init(&pool->posted, NULL);

    sigset_t all, saved; // threads inherit the mask, and signals belong to the caller's threads
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &saved);
    for (int part = 1; part < parts; part++) {
        Slot *slot = &pool->slots[part];
        slot->pool = pool;
        slot->part = part;
        slot->has_thread = pthread_create(&slot->thread, NULL, serve, slot) == 0;
    }
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    return pool;
}

void pf_pool_run(pf_pool *pool, pf_task *task, void *context) {
    for (int part = 1; part < pool->parts; part++) {
        pool->slots[part].task = task;
        pool->slots[part].context = context;
        atomic_store(&pool->slots[part].state, POSTED);
    }
    wake(pool);
    task(context, 0);
    for (int part = 1; part < pool->parts; part++) run_if_posted(&pool->slots[part]);
    for (int part = 1, attempt = 0; part < pool->parts; part++) {
        while (atomic_load_explicit(&pool->slots[part].state, memory_order_acquire) != IDLE) {
            relax(attempt);
            attempt += attempt < POLLS;
        }
    }
}

void pf_pool_destroy(pf_pool *pool) {
    if (!pool) return;
    if (getpid() == pool->owner) {
        for (int part = 1; part < pool->parts; part++) atomic_store(&pool->slots[part].state, QUIT);
        wake(pool);
        for (int part = 1; part < pool->parts; part++)
            if (pool->slots[part].has_thread) pthread_join(pool->slots[part].thread, NULL);
        pthread_cond_destroy(&pool->posted);
        pthread_mutex_destroy(&pool->mutex);
    }
    free(pool);
}
