#define _GNU_SOURCE
#include "os/counter.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <time.h>
#include <unistd.h>

#include "os/clock.h"

#ifdef __linux__
#include <linux/futex.h>
#include <sys/syscall.h>
#endif

#define MICROSECOND INT64_C(1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)

#define LONGEST_SPIN (5 * MILLISECOND)
#define LATE (500 * MICROSECOND) // less than any time slice
#define LONGEST_PENALTY (250 * MILLISECOND)

static void wake(const pf_notifier *notifier) {
#ifdef __linux__
    if (notifier->write_fd < 0) {
        syscall(SYS_futex, &notifier->waiter->asleep, FUTEX_WAKE, 1, NULL, NULL, 0);
        return;
    }
#endif
    // Any other failure means a full pipe, which wakes the sleeper just as well.
    while (write(notifier->write_fd, "", 1) < 0 && errno == EINTR) continue;
}

// Returns 0 if a signal ended the sleep.
static int doze(const pf_notifier *notifier, int64_t timeout) {
#ifdef __linux__
    if (notifier->read_fd < 0) {
        struct timespec limit = {timeout / SECOND, timeout % SECOND};
        return syscall(SYS_futex, &notifier->waiter->asleep, FUTEX_WAIT, 1, &limit, NULL, 0) == 0 ||
               errno != EINTR;
    }
#endif
    struct pollfd pipe = {.fd = notifier->read_fd, .events = POLLIN};
    char bytes[64];
    int ready = poll(&pipe, 1, (int)(timeout / MILLISECOND) + 1);
    return ready == 0 || (ready > 0 && read(notifier->read_fd, bytes, sizeof bytes) > 0);
}

void pf_post(pf_counter *counter, int32_t code, int64_t size, const pf_notifier *notifier) {
    counter->code = code;
    counter->size = size;
    counter->posted_at = pf_now();
    atomic_fetch_add_explicit(&counter->count, 1, memory_order_release);
    // Pairs with the fence in pf_wait: either the waiter sees the count, or we see it asleep.
    atomic_thread_fence(memory_order_seq_cst);
    if (atomic_load_explicit(&notifier->waiter->asleep, memory_order_relaxed) &&
        atomic_exchange_explicit(&notifier->waiter->asleep, 0, memory_order_relaxed))
        wake(notifier);
}

static int any_news(pf_cursor *const *cursors, int count) {
    for (int i = 0; i < count; i++)
        if (pf_has_news(cursors[i])) return 1;
    return 0;
}

// If another program keeps this core busy, each yield hands it a whole time slice, whereas a
// sleeper that is woken runs at once. So news that was left waiting suspends spinning, and for
// longer each time, unless many spins in between have gone well.
static void note_lateness(pf_notifier *notifier, pf_cursor *const *cursors, int count,
                          int64_t time) {
    int64_t late = INT64_MAX;
    for (int i = 0; i < count; i++) {
        int64_t age = pf_has_news(cursors[i]) ? time - cursors[i]->counter->posted_at : INT64_MAX;
        if (age < late) late = age;
    }
    if (late < LATE) {
        notifier->penalty -= notifier->penalty / 8;
        return;
    }
    notifier->penalty = 4 * notifier->penalty + LATE;
    if (notifier->penalty > LONGEST_PENALTY) notifier->penalty = LONGEST_PENALTY;
    notifier->spin_after = time + notifier->penalty;
}

// Yielding lets the process that we wait for run, when it shares our core. A worker that is done
// before the others spins for as long as its parent waits for them: were its core to go idle,
// waking it would take tens of microseconds.
static int spin(pf_notifier *notifier, pf_cursor *const *cursors, int count, int64_t start) {
    if (start < notifier->spin_after ||
        atomic_load_explicit(&notifier->waiter->never_spins, memory_order_relaxed))
        return 0;
    int64_t time = start, since = start;
    while (time - since < notifier->spin && time - start < LONGEST_SPIN) {
        sched_yield();
        int done = any_news(cursors, count);
        time = pf_now();
        if (done) {
            note_lateness(notifier, cursors, count, time);
            return 1;
        }
        if (notifier->leader &&
            atomic_load_explicit(&notifier->leader->waiting, memory_order_relaxed))
            since = time;
    }
    return 0;
}

int pf_wait(pf_notifier *notifier, pf_cursor *const *cursors, int count, int64_t timeout) {
    if (any_news(cursors, count)) return 1;
    pf_waiter *waiter = notifier->waiter;
    int64_t start = pf_now();
    atomic_store_explicit(&waiter->waiting, 1, memory_order_relaxed);
    int done = spin(notifier, cursors, count, start);
    for (int awake = !done; awake;) {
        atomic_store_explicit(&waiter->asleep, 1, memory_order_relaxed);
        atomic_thread_fence(memory_order_seq_cst);
        done = any_news(cursors, count);
        int64_t left = timeout - (pf_now() - start);
        awake = !done && left > 0 && doze(notifier, left);
        atomic_store_explicit(&waiter->asleep, 0, memory_order_relaxed);
    }
    atomic_store_explicit(&waiter->waiting, 0, memory_order_relaxed);
    return done;
}

int pf_current_core(void) {
#ifdef __linux__
    return sched_getcpu();
#else
    return -1;
#endif
}
