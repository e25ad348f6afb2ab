// Counters in shared memory, by which one process tells another that there is work or a result.
#pragma once

#include <stdatomic.h>
#include <stdint.h>

// Two cache lines, because Intel and Apple CPUs fetch lines in pairs.
#define PF_COUNTER_ALIGNMENT 128

// Shared; one process writes it. The header of the latest message rides in the same cache line.
typedef struct {
    _Alignas(PF_COUNTER_ALIGNMENT) _Atomic uint32_t count;
    int32_t code;
    int64_t size;
    int64_t posted_at; // ns
} pf_counter;

// Private: how far the reader of a counter has got.
typedef struct {
    pf_counter *counter;
    uint32_t seen;
} pf_cursor;

// Shared: what a process is doing about the counters that it reads. `asleep` is apart from
// `waiting`, because every message reads it and it seldom changes.
typedef struct {
    _Alignas(PF_COUNTER_ALIGNMENT) _Atomic uint32_t asleep;
    _Atomic uint32_t never_spins; // any process may set it
    _Alignas(PF_COUNTER_ALIGNMENT) _Atomic uint32_t waiting;
} pf_waiter;

// Private: a handle on the means to wake one process. All the counters it reads share its notifier.
typedef struct {
    pf_waiter *waiter;
    int read_fd, write_fd;   // a non-blocking pipe, or -1 to sleep on `asleep` as a futex
    const pf_waiter *leader; // if not null, its owner spins on for a while when this one waits
    int64_t spin;            // ns; how long a wait spins before it sleeps
    int64_t spin_after;      // ns; until then a wait sleeps at once
    int64_t penalty;         // ns; grows with each spin that went badly, and fades
} pf_notifier;

// Whether there is an unread message. If so, all that its sender wrote before it is visible.
static inline int pf_has_news(const pf_cursor *cursor) {
    return atomic_load_explicit(&cursor->counter->count, memory_order_acquire) != cursor->seen;
}

// Publishes a message, and wakes the owner of `notifier` if it sleeps.
void pf_post(pf_counter *counter, int32_t code, int64_t size, const pf_notifier *notifier);

// Returns 1 once any of the cursors has news. Returns 0 if a signal arrives or `timeout` ns
// pass first.
int pf_wait(pf_notifier *notifier, pf_cursor *const *cursors, int count, int64_t timeout);

// The core that this thread is on, or -1. Whoever is woken on it may displace this thread.
int pf_current_core(void);
