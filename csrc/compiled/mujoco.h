// MuJoCo's structs, from the installed package's own headers. An mjData stays in MuJoCo's memory.
#pragma once

#include <mujoco/mujoco.h>
#include <stddef.h>

#include "compiled/thread.h"

_Static_assert(sizeof(mjtNum) == sizeof(double), "MuJoCo is built for single precision");

#define PC_DATA(address) ((mjData *)(address))
#define PC_CONTACT(address) ((mjContact *)(address))

typedef void pc_caller_setter(pc_thread *t, int site);

// Logs all that MuJoCo may change, once in a step. It never reads the solver's statistics, which
// are most of the struct.
PC_OUTLINE void pc_will_simulate(pc_thread *t, const void *object, mjData *d) {
    if (t->logged_simulation == d) return;
    char *rest = (char *)&d->solver + sizeof d->solver;
    pc_will_write(t, object, d, offsetof(mjData, solver));
    pc_will_write(t, object, rest, (char *)(d + 1) - rest);
    pc_will_write(t, object, d->buffer, d->nbuffer);
    pc_will_write(t, object, d->arena, d->parena);
    t->logged_simulation = d;
}
