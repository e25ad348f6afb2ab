// What the library of an env with ENV_HAS_DRAW exports, as `pf_env_picture`.
#pragma once

#include "env/draw.h"

typedef struct {
    void (*draw)(const void *params, void *blocks, int64_t env, Canvas *canvas);
    float fps;        // steps a second, in a video or a window
    const char *keys; // for `puffer play`; src/puffer/viewing/controls.py reads it
} pf_picture;
