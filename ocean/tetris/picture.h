// The well, with the held piece on its left and the next ones on its right.
#pragma once

#define ENV_HAS_DRAW
#define ENV_FPS 10
#define ENV_KEYS "none=0 left=1 right=2 up=3 z=4 down=5 space=6 c=7"

ENV_FN void draw_block(Canvas *canvas, int x, int y, int kind, float opacity) {
    const Colour colours[] = {PF_TEAL,  PF_GOLD, PF_VIOLET, PF_GREEN,
                              PF_CORAL, PF_BLUE, PF_ORANGE, PF_SLATE};
    pf_box(canvas, pf_point(x, y), 0.92f, 0.92f, 0.15f, pf_faded(colours[kind], opacity));
}

ENV_FN void draw_piece(Canvas *canvas, Piece piece, float opacity) {
    for (int cell = 0; cell < 16; cell++)
        if (covers(piece, cell))
            draw_block(canvas, piece.x + cell % 4, piece.y + cell / 4, piece.kind, opacity);
}

ENV_FN void draw(const State *game, const Params *params, Canvas *canvas) {
    pf_view(canvas, -6.5f, -2, WIDTH + 5.5f, HEIGHT);
    pf_box(canvas, pf_point(4.5f, 9.5f), WIDTH + 0.2f, HEIGHT + 0.2f, 0.2f, PF_PANEL);
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++)
            if (game->well.cells[y][x]) draw_block(canvas, x, y, game->well.cells[y][x] - 1, 1);
    draw_piece(canvas, dropped(&game->well, game->piece), 0.25f);
    draw_piece(canvas, game->piece, 1);
    if (game->held >= 0)
        draw_piece(canvas, (Piece){game->held, 0, -5, 1}, game->has_held ? 0.4f : 1);
    for (int i = 0; i < PREVIEW; i++)
        draw_piece(canvas, (Piece){game->next[i], 0, WIDTH + 1, 1 + 3 * i}, 1);
    pf_number(canvas, pf_point(-3.5f, 17.5f), 1.5f, game->lines, PF_WHITE);
}
