// The seven pieces, and the well that they fall into.
#pragma once

#define WIDTH 10
#define HEIGHT 20
#define SKY 4    // empty rows above the well, for a piece to turn in
#define MARGIN 3 // wall bits at each end of a row
#define EMPTY_ROW 0xe007
#define FULL_ROW 0xffff

enum { KINDS = 7 }; // I, O, T, S, Z, J, L

typedef struct {
    int kind, turns; // quarter turns clockwise
    int x, y;        // the top left of its 4 x 4 box, in the well
} Piece;

typedef struct {
    uint16_t rows[SKY + HEIGHT + 4]; // a bit for each cell that is taken, walls and floor too
    uint8_t cells[HEIGHT][WIDTH];    // 0, or 1 + the kind of piece
    uint8_t heights[WIDTH];
    int blocks; // cells that are taken
} Well;

// A box's rows are its hex digits, from the last. A digit's lowest bit is the left column.
static const uint16_t SHAPES[KINDS][4] = {
    {0x00f0, 0x4444, 0x0f00, 0x2222}, {0x0066, 0x0066, 0x0066, 0x0066},
    {0x0072, 0x0262, 0x0270, 0x0232}, {0x0036, 0x0462, 0x0360, 0x0231},
    {0x0063, 0x0264, 0x0630, 0x0132}, {0x0071, 0x0226, 0x0470, 0x0322},
    {0x0074, 0x0622, 0x0170, 0x0223}};

ENV_FN bool covers(Piece piece, int cell) { return SHAPES[piece.kind][piece.turns] >> cell & 1; }

// The piece, and the four rows from `y` down, as 16 bits a row.
ENV_FN uint64_t piece_bits(Piece piece) {
    uint64_t box = SHAPES[piece.kind][piece.turns];
    uint64_t rows = (box & 0xf) | (box & 0xf0) << 12 | (box & 0xf00) << 24 | (box & 0xf000) << 36;
    return rows << (piece.x + MARGIN);
}

ENV_FN uint64_t well_bits(const Well *well, int y) {
    uint64_t rows;
    pf_copy(&rows, well->rows + SKY + y, 8);
    return rows;
}

ENV_FN bool fits(const Well *well, Piece piece) {
    bool near = piece.x >= -MARGIN && piece.x < WIDTH && piece.y >= -SKY;
    return near && !(piece_bits(piece) & well_bits(well, piece.y));
}

ENV_FN Piece dropped(const Well *well, Piece piece) {
    uint64_t bits = piece_bits(piece);
    while (!(bits & well_bits(well, piece.y + 1))) piece.y++;
    return piece;
}

ENV_FN int full_rows(const Well *well, Piece piece) {
    uint64_t rows = well_bits(well, piece.y) | piece_bits(piece);
    int count = 0;
    for (int i = 0; i < 4; i++)
        count += ((uint16_t)(rows >> 16 * i) == FULL_ROW) & (piece.y + i < HEIGHT);
    return count;
}

// Empty cells that have a block somewhere above them.
ENV_FN int holes(const Well *well) {
    int area = 0;
    for (int x = 0; x < WIDTH; x++) area += well->heights[x];
    return area - well->blocks;
}

ENV_FN void add_block(Well *well, int x, int y, int colour) {
    well->cells[y][x] = (uint8_t)colour;
    well->rows[SKY + y] |= (uint16_t)(1 << (x + MARGIN));
    well->heights[x] = (uint8_t)(well->heights[x] > HEIGHT - y ? well->heights[x] : HEIGHT - y);
    well->blocks++;
}

ENV_FN void empty_well(Well *well) {
    pf_fill(well, 0, sizeof(Well));
    for (int y = 0; y < SKY + HEIGHT + 4; y++)
        well->rows[y] = y < SKY + HEIGHT ? EMPTY_ROW : FULL_ROW;
}

// Takes out the full rows, and lets those above them down.
ENV_FN void clear_rows(Well *well) {
    const Well before = *well;
    empty_well(well);
    for (int from = HEIGHT - 1, to = HEIGHT - 1; from >= 0; from--) {
        if (before.rows[SKY + from] == FULL_ROW) continue;
        for (int x = 0; x < WIDTH; x++)
            if (before.cells[from][x]) add_block(well, x, to, before.cells[from][x]);
        to--;
    }
}

// Returns whether all of the piece was inside the well.
ENV_FN bool add_piece(Well *well, Piece piece) {
    bool inside = true;
    uint32_t left = SHAPES[piece.kind][piece.turns];
    for (int i = 0; i < 4; i++, left &= left - 1) {
        int cell = (int)(pf_bits((float)(int)(left & (0u - left))) >> 23) - 127; // the lowest bit
        if (piece.y + cell / 4 < 0)
            inside = false;
        else
            add_block(well, piece.x + cell % 4, piece.y + cell / 4, 1 + piece.kind);
    }
    return inside;
}
