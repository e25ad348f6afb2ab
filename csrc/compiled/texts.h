// Strings that are made while running. They are ASCII; any other is left to Python.
#pragma once

#include <stdarg.h>
#include <stdio.h>

#include "compiled/thread.h"

enum { PC_LONGEST_TEXT = 1024 };

#define PC_TEXT(address) ((const pc_text *)(address))

PC_OUTLINE void *pc_intern(pc_thread *t, int site, const char *data, int64_t bytes) {
    for (int64_t i = 0; i < bytes; i++)
        if (data[i] & 0x80) pc_trap(t, site);
    const pc_text *text = t->intern(data, bytes);
    if (!text) pc_trap(t, site);
    return (void *)text;
}

PC_OUTLINE void *pc_concatenate(pc_thread *t, int site, const pc_text *a, const pc_text *b) {
    if (!a->bytes || !b->bytes) return (void *)(a->bytes ? a : b);
    char both[PC_LONGEST_TEXT];
    if ((int64_t)a->bytes + b->bytes > PC_LONGEST_TEXT) pc_trap(t, site);
    memcpy(both, a->data, a->bytes);
    memcpy(both + a->bytes, b->data, b->bytes);
    return pc_intern(t, site, both, a->bytes + b->bytes);
}

// Swaps the case of the 26 letters from `first` on.
PC_OUTLINE void *pc_recased(pc_thread *t, int site, const pc_text *text, char first) {
    char letters[PC_LONGEST_TEXT];
    if (text->bytes > PC_LONGEST_TEXT) pc_trap(t, site);
    for (int i = 0; i < text->bytes; i++)
        letters[i] = text->data[i] ^ ((unsigned char)(text->data[i] - first) < 26 ? 'a' ^ 'A' : 0);
    return pc_intern(t, site, letters, text->bytes);
}

PC_OUTLINE void *pc_printed(pc_thread *t, int site, const pc_text *form, ...) {
    char text[PC_LONGEST_TEXT];
    va_list arguments;
    va_start(arguments, form);
    const int bytes = vsnprintf(text, sizeof text, form->data, arguments);
    va_end(arguments);
    if (bytes < 0 || bytes >= PC_LONGEST_TEXT) pc_trap(t, site);
    return pc_intern(t, site, text, bytes);
}

// UTF-8 sorts as the code points do.
PC_OUTLINE int pc_text_order(const pc_text *a, const pc_text *b) {
    const int order = memcmp(a->data, b->data, a->bytes < b->bytes ? a->bytes : b->bytes);
    return order ? order : a->bytes - b->bytes;
}

PC_OUTLINE bool pc_text_has_at(const pc_text *text, const pc_text *part, int64_t place) {
    return place >= 0 && place + part->bytes <= text->bytes &&
           !memcmp(text->data + place, part->data, part->bytes);
}

// False if it does not fit, or holds a zero, which the batch writes in another way.
PC_OUTLINE bool pc_pad_text(char *row, int64_t width, const pc_text *text) {
    if (text->bytes > width || memchr(text->data, 0, text->bytes)) return false;
    memset((char *)memcpy(row, text->data, text->bytes) + text->bytes, 0, width - text->bytes);
    return true;
}
