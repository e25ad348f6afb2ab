// Moves on a grid whose y grows downwards. The directions 0 to 3 are up, right, down and left.
#pragma once

#include "types.h"

ENV_FN int pf_step_x(int direction) { return (direction == 1) - (direction == 3); }
ENV_FN int pf_step_y(int direction) { return (direction == 2) - (direction == 0); }

// The number of moves that cover an offset.
ENV_FN int pf_moves(int x, int y) { return (x < 0 ? -x : x) + (y < 0 ? -y : y); }
