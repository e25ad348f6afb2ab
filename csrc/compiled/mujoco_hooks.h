// What compiled code must put in MuJoCo's globals. One extension has it, for all the programs.
#pragma once

#include "compiled/thread.h"

typedef void pc_handler(const void *message);
typedef void pc_handler_setter(pc_handler *handler); // for the calling thread only
typedef double pc_timer(void);

// Later versions have one handler, whose message starts with its level and its topic. Earlier ones
// have one for errors and one for warnings.
static pc_handler_setter *pc_handler_setters[2];
static pc_timer *pc_own_timer;

enum { PC_ERROR_LEVEL = 3 };

static _Thread_local struct {
    pc_thread *thread; // null outside a call
    int site;
    bool has_warned;
} pc_call;

static void pc_set_caller(pc_thread *t, int site);

// An error or a warning is a trap, so that Python takes the step and gives it in its own way. Only
// an error may leave at once: after a warning that did not return, MuJoCo gives no more.
static void pc_on_warning(const void *message) { (void)message, pc_call.has_warned = true; }
static void pc_on_error(const void *message) { pc_on_warning(message), pc_set_caller(NULL, 0); }

static void pc_on_message(const void *message) {
    const int level = ((const int *)message)[0], topic = ((const int *)message)[1];
    // Those with a topic are the profiler's and the debugger's, which are off unless asked for.
    if (!topic) (level < PC_ERROR_LEVEL ? pc_on_warning : pc_on_error)(message);
}

// Comes before each call into MuJoCo, and after it with a null thread.
static void pc_set_caller(pc_thread *t, int site) {
    pc_thread *const warned = pc_call.has_warned ? pc_call.thread : NULL;
    const int last_site = pc_call.site;
    pc_call.thread = t, pc_call.site = site, pc_call.has_warned = false;
    pc_handler_setters[0](!t ? NULL : pc_handler_setters[1] ? pc_on_error : pc_on_message);
    if (pc_handler_setters[1]) pc_handler_setters[1](t ? pc_on_warning : NULL);
    if (warned) pc_trap(warned, last_site);
}

// MuJoCo's profiler reads the clock hundreds of times in a step of a small model.
static double pc_time_unless_compiled(void) { return pc_call.thread ? 0 : pc_own_timer(); }

static inline void pc_wrap_timer(pc_timer **timer) {
    if (!*timer || *timer == pc_time_unless_compiled) return;
    pc_own_timer = *timer;
    *timer = pc_time_unless_compiled;
}
