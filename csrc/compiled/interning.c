#include "compiled/interning.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const pc_text **table;
static size_t places, count, used_bytes;

static const pc_text **place_of(const char *data, int64_t bytes, int64_t hash) {
    for (size_t at = hash;; at++) {
        const pc_text **place = table + (at & (places - 1)), *text = *place;
        if (!text ||
            (text->hash == hash && text->bytes == bytes && !memcmp(text->data, data, bytes)))
            return place;
    }
}

static bool has_room(void) {
    if (2 * count < places) return true;
    const pc_text **old = table, **wider = calloc(places ? 2 * places : 1024, sizeof *table);
    if (!wider) return false;
    const size_t old_places = places;
    table = wider, places = places ? 2 * places : 1024;
    for (size_t i = 0; i < old_places; i++)
        if (old[i]) *place_of(old[i]->data, old[i]->bytes, old[i]->hash) = old[i];
    free(old);
    return true;
}

const pc_text *pc_intern_text(const char *data, int64_t bytes, int64_t length, int64_t hash) {
    pthread_mutex_lock(&lock);
    const pc_text **place = has_room() ? place_of(data, bytes, hash) : NULL;
    const size_t size = sizeof(pc_text) + bytes + 1,
                 cost = size + 48; // with its places and malloc's
    pc_text *text = NULL;
    if (place && !*place && used_bytes + cost <= PC_MOST_TEXT_BYTES && (text = calloc(1, size))) {
        *text = (pc_text){hash, (int32_t)bytes, (int32_t)length};
        memcpy(text->data, data, bytes);
        *place = text, count++, used_bytes += cost;
    }
    const pc_text *found = place ? *place : NULL;
    pthread_mutex_unlock(&lock);
    return found;
}
