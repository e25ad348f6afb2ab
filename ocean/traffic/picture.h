// The town from above, in cells. Cars drive on the right, and stand out in orange when they queue.
#pragma once

#define ENV_HAS_DRAW
#define ENV_FPS 12
#define ENV_KEYS "up=0 down=0 left=1 right=1 none=same"

#define BLOCK (ROAD + 3) // from one crossing to the next

// The point that is `back` cells before a crossing's middle, and `aside` to the right of it.
ENV_FN Point approach(Point middle, int direction, float back, float aside) {
    float x = pf_step_x(direction), y = pf_step_y(direction);
    return pf_point(middle.x - back * x - aside * y, middle.y - back * y + aside * x);
}

ENV_FN void draw(const State *town, const Params *params, Canvas *canvas) {
    const float far = params->size * BLOCK;
    pf_view(canvas, -BLOCK, -BLOCK, far, far);
    for (int street = 0; street < params->size; street++) {
        float middle = 0.5f * (far - BLOCK), length = far + BLOCK;
        pf_box(canvas, pf_point(middle, street * BLOCK), length, 3, 0, PF_PANEL);
        pf_box(canvas, pf_point(street * BLOCK, middle), 3, length, 0, PF_PANEL);
    }
    pf_ring(canvas, pf_point(0, 0), 4, 0.3f, PF_GOLD); // agent 0
    for (int i = 0; i < 4 * CROSSINGS; i++) {
        const int agent = i / 4, direction = i % 4;
        const Crossing *crossing = &crossings(town)[agent];
        const Road *road = &crossing->roads[direction];
        Point middle = pf_point(agent % params->size * BLOCK, agent / params->size * BLOCK);
        bool goes = !crossing->clearing && direction % 2 == crossing->green;
        pf_disc(canvas, approach(middle, direction, 2.3f, 2.3f), 0.65f, goes ? PF_GREEN : PF_CORAL);
        for (int cell = 0; cell < ROAD; cell++) {
            bool blocked = cell + 1 < ROAD ? road->cars >> (cell + 1) & 1 : !goes;
            if (road->cars >> cell & 1)
                pf_box(canvas, approach(middle, direction, ROAD + 1 - cell, 0.75f), 0.95f, 0.95f,
                       0.25f, blocked ? PF_ORANGE : PF_WHITE);
        }
        if (road->outside)
            pf_number(canvas, approach(middle, direction, ROAD - 1, 4), 2, road->outside,
                      PF_ORANGE);
    }
}
