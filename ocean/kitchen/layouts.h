// The five kitchens: # counter, P pot, O onions, D dishes, S serving hatch, and where the cooks
// start.
#pragma once

#define ROWS 5
#define COLUMNS 9
#define CELLS (ROWS * COLUMNS)
#define MOST_POTS 2

// clang-format off
static const uint8_t LAYOUTS[][ROWS][COLUMNS + 1] = {
    {"#O#P#", // small: one pot, and little room to pass
     "#1  D",
     "O  2#",
     "##S##"},
    {"#S#O#S#O#", // two rooms: one is handier for onions, and the other for serving
     "#   #   #",
     "# 1 P 2 #",
     "#   P   #",
     "##D###D##"},
    {"#P#P#", // ring: they cannot pass each other
     "#1  #",
     "D # S",
     "#  2#",
     "#O#O#"},
    {"#O#P#", // divided: neither can make a soup alone
     "O1#2#",
     "# # P",
     "D # #",
     "###S#"},
    {"##P##P##", // circuit: passing onions over the counter beats walking round it
     "#1     #",
     "D #### S",
     "#     2#",
     "##O##O##"},
};
// clang-format on
