// The software rasteriser behind env/draw.h.
#pragma once

#include "env/draw.h"

enum { PF_PICTURE_SIDE = 512 }; // pixels along a picture's longer side

typedef struct {
    Canvas canvas;   // first, so that the env's pointer is also a pointer to the raster
    uint8_t *pixels; // RGB rows of `width` pixels, with no gaps
    int width, height;
    Point origin, scale; // pixel = (point - origin) * scale
} pf_raster;

// `pixels` has room for a square picture. It shows the unit square until the env sets a view.
void pf_raster_start(pf_raster *raster, uint8_t *pixels);
