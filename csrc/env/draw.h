// Shapes for an env's optional `draw`. Each is smooth-edged, and covers those drawn before it.
//
// The canvas is a table of the rasteriser's functions, so an env's library holds no copy of them.
#pragma once

#include "maths.h"

typedef uint32_t Colour; // 0xRRGGBB; the top byte is its transparency

enum {
    PF_NIGHT = 0x141a26, // the background
    PF_PANEL = 0x222c3f,
    PF_SLATE = 0x4a5a78,
    PF_WHITE = 0xeef2f8,
    PF_CORAL = 0xff6b6b,
    PF_ORANGE = 0xff9f4a,
    PF_GOLD = 0xffd45e,
    PF_GREEN = 0x7bd96b,
    PF_TEAL = 0x35d0c0,
    PF_BLUE = 0x55a4ff,
    PF_VIOLET = 0xb08cff
};

// `opacity` runs from 0, invisible, to 1.
ENV_FN Colour pf_faded(Colour colour, float opacity) {
    return (colour & 0xffffff) | (Colour)(int)(255.0f * (1.0f - opacity)) << 24;
}

typedef struct {
    float x, y;
} Point;

ENV_FN Point pf_point(float x, float y) {
    Point point = {x, y};
    return point;
}

// The point at `distance` from another. The angle runs from the x axis towards the y axis.
ENV_FN Point pf_along(Point from, float angle, float distance) {
    return pf_point(from.x + distance * pf_cos(angle), from.y + distance * pf_sin(angle));
}

typedef struct Canvas Canvas;
struct Canvas {
    void (*view)(Canvas *, Point top_left, Point bottom_right);
    void (*box)(Canvas *, Point centre, float width, float height, float rounding, Colour);
    void (*ring)(Canvas *, Point centre, float radius, float thickness, Colour);
    void (*line)(Canvas *, Point from, Point to, float thickness, Colour);
    void (*triangle)(Canvas *, Point a, Point b, Point c, Colour);
    void (*number)(Canvas *, Point centre, float height, int value, Colour);
};

// Starts the picture, and says which part of the env's own plane it shows; y may grow either way.
// Every position and size that follows is in those units.
ENV_FN void pf_view(Canvas *canvas, float left, float top, float right, float bottom) {
    canvas->view(canvas, pf_point(left, top), pf_point(right, bottom));
}

// `rounding` is the radius of the corners.
ENV_FN void pf_box(Canvas *canvas, Point centre, float width, float height, float rounding,
                   Colour colour) {
    canvas->box(canvas, centre, width, height, rounding, colour);
}

ENV_FN void pf_disc(Canvas *canvas, Point centre, float radius, Colour colour) {
    canvas->box(canvas, centre, 2 * radius, 2 * radius, radius, colour);
}

ENV_FN void pf_ring(Canvas *canvas, Point centre, float radius, float thickness, Colour colour) {
    canvas->ring(canvas, centre, radius, thickness, colour);
}

// With round ends.
ENV_FN void pf_line(Canvas *canvas, Point from, Point to, float thickness, Colour colour) {
    canvas->line(canvas, from, to, thickness, colour);
}

ENV_FN void pf_triangle(Canvas *canvas, Point a, Point b, Point c, Colour colour) {
    canvas->triangle(canvas, a, b, c, colour);
}

// A digit takes up three quarters of `height` in width.
ENV_FN void pf_number(Canvas *canvas, Point centre, float height, int value, Colour colour) {
    canvas->number(canvas, centre, height, value, colour);
}
