// A thread in C works while an env holds the GIL. Linux's PR_SET_PDEATHSIG would not do: it fires
// when the thread that started the child ends, though the parent lives on.
#define _GNU_SOURCE
#include "os/lifeline.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#define CHECK_EVERY_MS 500

static pid_t parent_pid;
static struct pollfd lifeline;

static void *follow(void *unused) {
    // The pipe tells at once, unless a fork of the parent has inherited the other end.
    while (getppid() == parent_pid && poll(&lifeline, 1, CHECK_EVERY_MS) <= 0) continue;
    kill(getpgrp() == getpid() ? 0 : getpid(), SIGKILL);
    return unused;
}

int pf_follow_parent(int parent, int fd) {
    parent_pid = parent;
    lifeline = (struct pollfd){.fd = fd, .events = POLLIN};
    // The thread inherits a full mask, so that an env's signals go to the env's own thread.
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    int error = pthread_create(&thread, NULL, follow, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error ? error : pthread_detach(thread);
}
