// What compiled code must put in MuJoCo's globals. One extension has it, for all the programs.
#pragma once

#include "compiled/thread.h"

typedef void pc_handler(const void *message);
typedef void pc_handler_setter(pc_handler *handler); // for the calling thread only
typedef double pc_timer(void);

static pc_handler_setter *pc_handler_setters[2];
static pc_timer *pc_own_timer;
static _Thread_local pc_thread *pc_caller;
static _Thread_local int pc_call_site;

static void pc_set_caller(pc_thread *t, int site);

// An error or a warning is a trap, so that Python takes the step and gives it in its own way.
static void pc_on_message(const void *message) {
    // Where one handler takes all, a message starts with its level and a topic. Those that have a
    // topic are the profiler's and the debugger's, which are off unless asked for.
    if (!pc_handler_setters[1] && ((const int *)message)[1]) return;
    pc_thread *t = pc_caller;
    const int site = pc_call_site;
    pc_set_caller(NULL, 0);
    pc_trap(t, site);
}

// Comes before each call into MuJoCo, and after it with a null thread.
static void pc_set_caller(pc_thread *t, int site) {
    pc_caller = t, pc_call_site = site;
    for (int i = 0; i < 2 && pc_handler_setters[i]; i++)
        pc_handler_setters[i](t ? pc_on_message : NULL);
}

// MuJoCo's profiler reads the clock hundreds of times in a step of a small model.
static double pc_time_unless_compiled(void) { return pc_caller ? 0 : pc_own_timer(); }

static inline void pc_wrap_timer(pc_timer **timer) {
    if (!*timer || *timer == pc_time_unless_compiled) return;
    pc_own_timer = *timer;
    *timer = pc_time_unless_compiled;
}
