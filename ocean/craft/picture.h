// What the player sees, above two rows of counts: vitals and materials, and then tools.
#pragma once

#define ENV_HAS_DRAW
#define ENV_FPS 6
#define ENV_KEYS \
    "up=0 right=1 down=2 left=3 space=4 tab=5 r=6 t=7 f=8 p=9 1=10 2=11 3=12 4=13 5=14 6=15 w=16"

enum {
    BROWN = 0x9a6b3c,
    GREY = 0x8a8f99,
    LEAF = 0x1f6b35,
    LAWN = 0x4f9d4a,
    RUST = 0xd9a184,
    ICE = 0xaef3ff,
    SOOT = 0x20232b
};

ENV_FN void draw_terrain(Canvas *canvas, Point at, int kind) {
    const Colour grounds[TERRAINS] = {PF_NIGHT, 0x3b78d8, LAWN,     GREY, 0x5d5750,
                                      0xdcc88a, LAWN,     0xf2582c, GREY, GREY,
                                      GREY,     BROWN,    PF_SLATE, LAWN, LAWN};
    const Colour marks[TERRAINS] = {
        0, 0, 0, 0, 0, 0, LEAF, PF_GOLD, SOOT, RUST, ICE, 0xc79a62, PF_ORANGE, PF_GREEN, PF_CORAL};
    pf_box(canvas, at, 1.02f, 1.02f, 0, grounds[kind]);
    if (marks[kind]) pf_disc(canvas, at, kind == TREE ? 0.42f : 0.22f, marks[kind]);
}

// A round body, with eyes that look in some direction.
ENV_FN void draw_body(Canvas *canvas, Point at, int direction, Colour colour) {
    pf_disc(canvas, at, 0.4f, PF_NIGHT);
    pf_disc(canvas, at, 0.35f, colour);
    for (int side = -1; side <= 1; side += 2)
        pf_disc(canvas, pf_along(at, (float)(direction - 1) * PF_PI / 2 + 0.6f * (float)side, 0.2f),
                0.06f, PF_NIGHT);
}

ENV_FN void draw_counts(const State *world, Canvas *canvas) {
    const Colour colours[] = {PF_CORAL, PF_ORANGE, PF_BLUE, PF_GOLD, PF_GREEN,
                              BROWN,    GREY,      SOOT,    RUST,    ICE};
    const Colour materials[] = {BROWN, GREY, RUST};
    pf_box(canvas, pf_point(0, 4.5f), VIEW_X, 2, 0, PF_PANEL);
    for (int item = 0; item < PICKAXES; item++) {
        Point at = pf_point(0.88f * (float)item - 3.96f, 4);
        pf_box(canvas, at, 0.72f, 0.72f, item <= ENERGY ? 0.36f : 0.1f, colours[item]);
        pf_number(canvas, at, 0.36f, world->has[item], item == COALS ? PF_WHITE : PF_NIGHT);
    }
    for (int tool = 0; tool < 6; tool++) {
        float x = 0.88f * (float)tool - 3.96f, head = tool < 3 ? 4.7f : 5.1f,
              half = tool < 3 ? 0.28f : 0.15f;
        Colour colour = pf_faded(materials[tool % 3], world->has[PICKAXES + tool] ? 1 : 0.15f);
        pf_line(canvas, pf_point(x, 4.65f), pf_point(x, 5.25f), 0.1f, colour);
        pf_line(canvas, pf_point(x - half, head), pf_point(x + half, head), 0.1f, colour);
    }
    pf_number(canvas, pf_point(3.7f, 4.95f), 0.55f, world->unlocked, PF_WHITE);
}

ENV_FN void draw(const State *world, const Params *params, Canvas *canvas) {
    const Colour bodies[] = {0, 0xb9855a, PF_VIOLET, PF_WHITE};
    pf_view(canvas, -4.5f, -3.5f, 4.5f, 5.5f);
    for (int i = 0; i < VIEW; i++) {
        int x = i % VIEW_X - VIEW_X / 2, y = i / VIEW_X - VIEW_Y / 2;
        Place place = {world->at.x + x, world->at.y + y};
        int kind = occupant(world, place);
        draw_terrain(canvas, pf_point(x, y), terrain(world, place));
        if (kind == ARROW) pf_disc(canvas, pf_point(x, y), 0.12f, PF_WHITE);
        if (kind && kind != ARROW) draw_body(canvas, pf_point(x, y), 2, bodies[kind]);
    }
    draw_body(canvas, pf_point(0, 0), world->facing, PF_TEAL);
    float darkness = world->sleeping ? 0.7f : 0.55f * (1 - world->daylight);
    pf_box(canvas, pf_point(0, 0), VIEW_X, VIEW_Y, 0, pf_faded(PF_NIGHT, darkness));
    draw_counts(world, canvas);
}
