// What the library of an env with ENV_HAS_DRAW exports, as `pf_env_picture`.
#pragma once

#include "env/draw.h"

typedef struct {
    // With the env's `actions`, it first plays them, with no reset after: that shows how an episode
    // ended. `blocks` must then be a copy, to be thrown away.
    void (*draw)(const void *params, void *blocks, int64_t env, const void *actions,
                 Canvas *canvas);
    float fps;        // steps a second, in a video or a window
    const char *keys; // for `puffer play`; src/puffer/viewing/controls.py reads it
} pf_picture;
