// The kitchen from above. The hatch shows the soups served.
#pragma once

#define ENV_HAS_DRAW
#define ENV_FPS 6
#define ENV_KEYS "up=0 right=1 down=2 left=3 space=4 none=5"

ENV_FN Point centre(int cell) { return pf_point(cell % COLUMNS, cell / COLUMNS); }

ENV_FN void draw_thing(Canvas *canvas, Point at, int thing) {
    if (thing == ONION) pf_disc(canvas, at, 0.14f, PF_GOLD);
    if (thing >= DISH) pf_disc(canvas, at, 0.2f, PF_WHITE);
    if (thing == SOUP) pf_disc(canvas, at, 0.14f, PF_ORANGE);
}

ENV_FN void draw_furniture(const State *kitchen, Canvas *canvas, int cell) {
    Point at = centre(cell);
    int furniture = COUNTER, left = kitchen->planes[STEPS_LEFT][cell];
    while (furniture <= HATCH && !kitchen->planes[furniture][cell]) furniture++;
    if (furniture > HATCH) return;
    pf_box(canvas, at, 0.96f, 0.96f, 0.1f, furniture == HATCH ? PF_GREEN : PF_SLATE);
    draw_thing(canvas, at, lying_at(kitchen, cell));
    if (furniture == HATCH) pf_number(canvas, at, 0.4f, kitchen->soups, PF_NIGHT);
    if (furniture == POT) pf_disc(canvas, at, 0.4f, PF_NIGHT);
    int count = furniture == ONIONS || furniture == DISHES ? 3 : kitchen->planes[IN_POT][cell];
    for (int i = 0; i < count; i++)
        draw_thing(canvas, pf_along(at, 2.1f * (float)i, 0.2f), furniture == DISHES ? DISH : ONION);
    if (furniture == POT && count == 3) pf_disc(canvas, at, 0.34f, left ? PF_GOLD : PF_ORANGE);
    if (left) pf_number(canvas, at, 0.25f, left, PF_NIGHT);
}

ENV_FN void draw(const State *kitchen, const Params *params, Canvas *canvas) {
    int last = CELLS - 1; // a corner, so it is a counter
    while (!kitchen->planes[COUNTER][last]) last--;
    pf_view(canvas, -0.7f, -0.7f, centre(last).x + 0.7f, centre(last).y + 0.7f);
    for (int cell = 0; cell < CELLS; cell++) {
        if (kitchen->is_floor[cell]) pf_box(canvas, centre(cell), 0.96f, 0.96f, 0.1f, PF_PANEL);
        draw_furniture(kitchen, canvas, cell);
    }
    for (int agent = 0; agent < 2; agent++) {
        const Cook *cook = &kitchen->cooks[agent];
        Point at = centre(cook->cell),
              hands = pf_along(at, (float)(cook->facing - 1) * PF_PI / 2, 0.28f);
        Colour colour = agent == 0 ? PF_CORAL : PF_TEAL;
        pf_disc(canvas, at, 0.3f, colour);
        pf_disc(canvas, hands, 0.12f, colour);
        draw_thing(canvas, hands, cook->carries);
    }
}
