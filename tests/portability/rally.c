// rally futex|pipe SPIN_NS: two processes pass a message to and fro, each adding one to all its
// words. Prints the last word. A lost wake-up or a message read too early ends it with an error.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "os/counter.h"

enum { MESSAGES = 2000, WORDS = 256, PATIENCE_SECONDS = 20 };

typedef struct {
    pf_counter inbox[2];
    pf_waiter waiter[2];
    int words[WORDS];
} Shared;

static int play(Shared *shared, pf_notifier *notifiers, int side) {
    pf_cursor cursor = {&shared->inbox[side], 0}, *cursors[] = {&cursor};
    for (int turn = side; turn < MESSAGES; turn += 2, cursor.seen++) {
        time_t began = time(NULL);
        if (!pf_wait(&notifiers[side], cursors, 1, PATIENCE_SECONDS * INT64_C(1000000000)))
            return 1;
        // A sleeper that was never woken also finds its news, when its time runs out.
        if (time(NULL) - began >= PATIENCE_SECONDS - 1 || cursor.counter->code != turn) return 2;
        for (int i = 0; i < WORDS; i++)
            if (shared->words[i]++ != turn) return 3;
        pf_post(&shared->inbox[!side], turn + 1, 0, &notifiers[!side]);
    }
    return 0;
}

int main(int argc, char **argv) {
    if (argc != 3) return 4;
    Shared *shared =
        mmap(NULL, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANON, -1, 0);
    pf_notifier notifiers[2];
    for (int side = 0; side < 2; side++) {
        int ends[] = {-1, -1};
        if (strcmp(argv[1], "pipe") == 0 && pipe(ends) == 0)
            for (int i = 0; i < 2; i++) fcntl(ends[i], F_SETFL, O_NONBLOCK);
        notifiers[side] = (pf_notifier){.waiter = &shared->waiter[side],
                                        .read_fd = ends[0],
                                        .write_fd = ends[1],
                                        .spin = atoi(argv[2])};
    }
    pf_post(&shared->inbox[0], 0, 0, &notifiers[0]);
    if (fork() == 0) return play(shared, notifiers, 1);
    int fault = play(shared, notifiers, 0), status;
    wait(&status);
    printf("%d\n", shared->words[WORDS - 1]);
    return fault ? fault : status != 0;
}
