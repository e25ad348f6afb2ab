// The process's table of texts. Any thread may add to it.
#pragma once

#include "compiled/value.h"

// The one text with these bytes, or null once the table holds PC_MOST_TEXT_BYTES.
// `hash` and `length` are Python's; a str and a bytes that are not ASCII differ in them.
const pc_text *pc_intern_text(const char *data, int64_t bytes, int64_t length, int64_t hash);

enum { PC_MOST_TEXT_BYTES = 64 << 20 };
