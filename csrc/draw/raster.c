// Each shape is a function giving a pixel's signed distance from its edge, negative inside. A pixel
// within half a pixel of the edge is partly covered, which is all that the smoothing takes.
#include "draw/raster.h"

#include <math.h>
#include <stdio.h>

#include "env/maths.h"

enum { MIN_SIDE = 16 };

typedef struct {
    Point a, b, c; // in pixels
    float radius, thickness;
} Shape;

static Point minus(Point p, Point q) { return pf_point(p.x - q.x, p.y - q.y); }
static float dot(Point p, Point q) { return p.x * q.x + p.y * q.y; }
static float cross(Point p, Point q) { return p.x * q.y - p.y * q.x; }
static float length(Point p) { return sqrtf(dot(p, p)); }

static Point to_pixels(const Canvas *canvas, Point p) {
    const pf_raster *raster = (const pf_raster *)canvas;
    p = minus(p, raster->origin);
    return pf_point(p.x * raster->scale.x, p.y * raster->scale.y);
}

static float in_pixels(const Canvas *canvas, float size) {
    return pf_abs(size * ((const pf_raster *)canvas)->scale.x);
}

// pf_clamp takes NaN to its lower bound, so no shape can reach outside the picture.
static int clipped(float pixel, int size) { return (int)pf_clamp(pixel, 0, (float)size); }

// Paints a shape that lies within `margin` of the rectangle with the corners `p` and `q`.
ENV_FN void paint(Canvas *canvas, float (*distance)(const Shape *, Point), Shape shape, Point p,
                  Point q, float margin, Colour colour) {
    const pf_raster raster = *(const pf_raster *)canvas;
    const float opacity = 1.0f - (float)(colour >> 24) / 255;
    int left = clipped(pf_min(p.x, q.x) - margin - 1, raster.width);
    int right = clipped(pf_max(p.x, q.x) + margin + 2, raster.width);
    int top = clipped(pf_min(p.y, q.y) - margin - 1, raster.height);
    int bottom = clipped(pf_max(p.y, q.y) + margin + 2, raster.height);
    for (int y = top; y < bottom; y++) {
        for (int x = left; x < right; x++) {
            float cover = 0.5f - distance(&shape, pf_point(x + 0.5f, y + 0.5f));
            if (!(cover > 0)) continue;
            cover = pf_min(cover, 1) * opacity;
            uint8_t *pixel = raster.pixels + 3 * (y * raster.width + x);
            for (int i = 0; i < 3; i++) {
                int wanted = colour >> (16 - 8 * i) & 255;
                pixel[i] = (uint8_t)(pixel[i] + (wanted - pixel[i]) * cover + 0.5f);
            }
        }
    }
}

// `b` is the way from the centre `a` to the centre of a corner's curve.
static float box_distance(const Shape *box, Point p) {
    float x = pf_abs(p.x - box->a.x) - box->b.x, y = pf_abs(p.y - box->a.y) - box->b.y;
    return (x > 0 && y > 0 ? length(pf_point(x, y)) : pf_max(x, y)) - box->radius;
}

static float ring_distance(const Shape *ring, Point p) {
    return pf_abs(length(minus(p, ring->a)) - ring->radius) - ring->thickness / 2;
}

static float segment_distance(Point from, Point to, Point p) {
    Point along = minus(to, from), offset = minus(p, from);
    float share = pf_clamp(dot(offset, along) / pf_max(dot(along, along), 1e-12f), 0, 1);
    return length(minus(offset, pf_point(share * along.x, share * along.y)));
}

static float line_distance(const Shape *line, Point p) {
    return segment_distance(line->a, line->b, p) - line->thickness / 2;
}

static float triangle_distance(const Shape *triangle, Point p) {
    const Point corners[] = {triangle->a, triangle->b, triangle->c, triangle->a};
    float nearest = PF_INFINITY;
    int sides = 0;
    for (int i = 0; i < 3; i++) {
        nearest = pf_min(nearest, segment_distance(corners[i], corners[i + 1], p));
        float side = cross(minus(corners[i + 1], corners[i]), minus(p, corners[i]));
        sides += (side > 0) - (side < 0);
    }
    return sides == 3 || sides == -3 ? -nearest : nearest;
}

// Even, because video codecs halve the resolution of colour.
static int side_pixels(float share) {
    return 2 * (int)(pf_clamp(share * PF_PICTURE_SIDE, MIN_SIDE, PF_PICTURE_SIDE) / 2 + 0.5f);
}

static void view(Canvas *canvas, Point top_left, Point bottom_right) {
    pf_raster *raster = (pf_raster *)canvas;
    Point span = minus(bottom_right, top_left);
    float longer = pf_max(pf_abs(span.x), pf_abs(span.y)), scale = PF_PICTURE_SIDE / longer;
    raster->width = side_pixels(pf_abs(span.x) / longer);
    raster->height = side_pixels(pf_abs(span.y) / longer);
    raster->scale = pf_point(copysignf(scale, span.x), copysignf(scale, span.y));
    raster->origin = pf_point(top_left.x + (span.x - raster->width / raster->scale.x) / 2,
                              top_left.y + (span.y - raster->height / raster->scale.y) / 2);
    const uint8_t background[] = {PF_NIGHT >> 16, PF_NIGHT >> 8 & 255, PF_NIGHT & 255};
    for (int i = 0; i < raster->width * raster->height; i++)
        pf_copy(raster->pixels + 3 * i, background, 3);
}

static void box(Canvas *canvas, Point centre, float width, float height, float rounding,
                Colour colour) {
    Point at = to_pixels(canvas, centre);
    float x = in_pixels(canvas, width) / 2, y = in_pixels(canvas, height) / 2;
    float radius = pf_min(in_pixels(canvas, rounding), pf_min(x, y));
    Shape shape = {.a = at, .b = {x - radius, y - radius}, .radius = radius};
    paint(canvas, box_distance, shape, pf_point(at.x - x, at.y - y), pf_point(at.x + x, at.y + y),
          0, colour);
}

static void ring(Canvas *canvas, Point centre, float radius, float thickness, Colour colour) {
    Shape shape = {.a = to_pixels(canvas, centre),
                   .radius = in_pixels(canvas, radius),
                   .thickness = in_pixels(canvas, thickness)};
    paint(canvas, ring_distance, shape, shape.a, shape.a, shape.radius + shape.thickness, colour);
}

static void stroke(Canvas *canvas, Point from, Point to, float thickness, Colour colour) {
    Shape shape = {.a = from, .b = to, .thickness = thickness};
    paint(canvas, line_distance, shape, from, to, thickness / 2, colour);
}

static void line(Canvas *canvas, Point from, Point to, float thickness, Colour colour) {
    stroke(canvas, to_pixels(canvas, from), to_pixels(canvas, to), in_pixels(canvas, thickness),
           colour);
}

static void triangle(Canvas *canvas, Point a, Point b, Point c, Colour colour) {
    a = to_pixels(canvas, a), b = to_pixels(canvas, b), c = to_pixels(canvas, c);
    Point low = {pf_min(a.x, pf_min(b.x, c.x)), pf_min(a.y, pf_min(b.y, c.y))};
    Point high = {pf_max(a.x, pf_max(b.x, c.x)), pf_max(a.y, pf_max(b.y, c.y))};
    paint(canvas, triangle_distance, (Shape){.a = a, .b = b, .c = c}, low, high, 0, colour);
}

// The path of the pen for 0 to 9 and the minus sign, as xy pairs on a grid 4 wide and 8 high.
static const char *const GLYPHS[] = {
    "10 30 41 47 38 18 07 01 10",
    "11 20 28 18 38",
    "01 10 30 41 43 07 08 48",
    "01 10 30 41 43 34 24 34 45 47 38 18 07",
    "38 30 05 06 46",
    "40 00 04 13 33 44 47 38 18 07",
    "41 30 10 01 07 18 38 47 45 34 04",
    "00 40 41 18",
    "14 03 01 10 30 41 43 34 14 05 07 18 38 47 45 34",
    "07 18 38 47 41 30 10 01 03 14 44",
    "04 44",
};

static void number(Canvas *canvas, Point centre, float height, int value, Colour colour) {
    char text[12];
    int count = snprintf(text, sizeof text, "%d", value);
    float unit = in_pixels(canvas, height) / 8, pitch = 6 * unit;
    Point corner = minus(to_pixels(canvas, centre), pf_point(count * pitch / 2 - unit, 4 * unit));
    for (int i = 0; i < count; i++, corner.x += pitch) {
        for (const char *pen = GLYPHS[text[i] == '-' ? 10 : text[i] - '0']; pen[2]; pen += 3) {
            Point from = {corner.x + (pen[0] - '0') * unit, corner.y + (pen[1] - '0') * unit};
            Point to = {corner.x + (pen[3] - '0') * unit, corner.y + (pen[4] - '0') * unit};
            stroke(canvas, from, to, 1.2f * unit, colour);
        }
    }
}

void pf_raster_start(pf_raster *raster, uint8_t *pixels) {
    *raster = (pf_raster){.canvas = {view, box, ring, line, triangle, number}, .pixels = pixels};
    view(&raster->canvas, pf_point(0, 0), pf_point(1, 1));
}
