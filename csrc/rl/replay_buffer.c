#include "rl/replay_buffer.h"

#include <string.h>

enum { NONE = -1, MOST_DRAWS = 10000 }; // for one transition
enum { ACTING, DRAWING, RELABELLING };  // what a key is for

static uint64_t key_for(const pf_replay_buffer *replay, int use, int64_t count) {
    const Rng rng = pf_seeded_rng(replay->seed + 0xd1b54a32d192ed03ull * (3 * count + use));
    return (uint64_t)rng.key1 << 32 | rng.key0;
}

uint64_t pf_minibatch_key(const pf_replay_buffer *replay, int64_t gradient_step) {
    return key_for(replay, DRAWING, gradient_step);
}

static int64_t oldest(const pf_replay_buffer *replay) {
    return replay->added > replay->layout.capacity ? replay->added - replay->layout.capacity : 0;
}

static char *frame_of(const pf_replay_buffer *replay, int64_t entry) {
    return replay->entries.frames + pf_entry_slot(replay, entry) * replay->layout.frame_bytes;
}

// The entry with the frame before. An episode's first frame also stands for those before it.
static int64_t earlier(const pf_replay_buffer *replay, int64_t entry) {
    return entry - replay->entries.back[pf_entry_slot(replay, entry)];
}

static int64_t open_entry(const pf_replay_buffer *replay, int64_t row) {
    const int is_kept = replay->buffer.open_index[row] >= 0 && replay->open[row] >= oldest(replay);
    return is_kept ? replay->open[row] : NONE;
}

static int64_t add_frame(pf_replay_buffer *replay, const char *frame, int64_t before) {
    const pf_entries *entries = &replay->entries;
    const int64_t entry = replay->added++;
    const size_t slot = pf_entry_slot(replay, entry);
    memcpy(frame_of(replay, entry), frame, replay->layout.frame_bytes);
    entries->kinds[slot] = PF_ENTRY_PASSIVE;
    entries->next[slot] = 0;
    if (entries->back) entries->back[slot] = before == NONE ? 0 : (uint32_t)(entry - before);
    if (entries->goal_states) entries->goal_states[slot] = PF_GOALS_NONE;
    return entry;
}

// Whether all but the newest frame of `stack` are the last ones of the observation at `entry`.
static int follows(const pf_replay_buffer *replay, int64_t entry, const char *stack) {
    const size_t bytes = replay->layout.frame_bytes;
    for (int frame = replay->layout.frames - 2; frame >= 0; frame--) {
        if (entry < oldest(replay) || memcmp(frame_of(replay, entry), stack + frame * bytes, bytes))
            return 0;
        entry = earlier(replay, entry);
    }
    return 1;
}

// Adds a row's observation as the next of its open transition, if it has one. Nothing is assumed of
// a stack: frames that the links would not give back are stored too.
static int64_t add_observation(pf_replay_buffer *replay, int64_t row, const char *observations) {
    const size_t bytes = replay->layout.frame_bytes, newest = replay->layout.frames - 1;
    const char *stack = observations + row * bytes * replay->layout.frames;
    int64_t before = open_entry(replay, row);
    if (!follows(replay, before, stack)) {
        size_t frame = 0;
        while (frame < newest && !memcmp(stack, stack + (frame + 1) * bytes, bytes)) frame++;
        for (before = NONE; frame < newest; frame++)
            before = add_frame(replay, stack + frame * bytes, before);
    }
    const int64_t entry = add_frame(replay, stack + newest * bytes, before);
    const int64_t open = open_entry(replay, row); // the new entries may have taken its place
    if (open != NONE) {
        replay->entries.next[pf_entry_slot(replay, open)] = (uint32_t)(entry - open);
        replay->entries.kinds[pf_entry_slot(replay, open)] = PF_ENTRY_CONTINUED;
    }
    return entry;
}

static uint64_t begin(pf_buffer *self) {
    pf_replay_buffer *replay = (pf_replay_buffer *)self;
    return key_for(replay, ACTING, replay->rollouts++);
}

static int has_room(pf_buffer *self, int region, int count) {
    (void)self, (void)region, (void)count;
    return 1;
}

static void open_entries(pf_buffer *self, const pf_tile *tile, pf_decision decision) {
    pf_replay_buffer *replay = (pf_replay_buffer *)self;
    const pf_entries *entries = &replay->entries;
    const int columns = pf_action_columns(&replay->spec), logits = pf_mask_columns(&replay->spec);
    for (int i = 0; i < tile->count; i++) {
        const int64_t row = tile->rows[i];
        replay->open[row] = add_observation(replay, row, replay->layout.observations);
        self->open_index[row] = 0;
        const size_t slot = pf_entry_slot(replay, replay->open[row]);
        entries->kinds[slot] = PF_ENTRY_OPEN;
        entries->rewards[slot] = 0.0f;
        for (int k = 0; k < columns; k++)
            entries->actions[slot * columns + k] = decision.actions[k][i];
        int any = 0; // if no action is legal, all are
        for (int k = 0; k < logits; k++) any |= tile->legal[k][i];
        for (int k = 0; k < logits; k++)
            entries->legal[slot * logits + k] = !any || tile->legal[k][i];
    }
    replay->steps += tile->count;
}

static void add_rewards(pf_buffer *self, int region, pf_rows rows, const float *rewards) {
    (void)region;
    const pf_replay_buffer *replay = (pf_replay_buffer *)self;
    for (int64_t at = 0; at < rows.count; at++) {
        const int64_t row = pf_row_at(rows, at), entry = open_entry(replay, row);
        if (entry != NONE) replay->entries.rewards[pf_entry_slot(replay, entry)] += rewards[row];
    }
}

// Walks back from an episode's final observation. Each transition's goals are among those passed.
static void choose_goals(const pf_replay_buffer *replay, int64_t row, int64_t final) {
    const pf_entries *entries = &replay->entries;
    const int count = replay->layout.hindsight.count;
    Rng rng = pf_stream(key_for(replay, RELABELLING, replay->steps), row);
    int passed = 0;
    for (int64_t later = final, entry; (entry = earlier(replay, later)) >= oldest(replay);) {
        if (entry == later) return;
        replay->episode[passed++] = (uint32_t)(final - later);
        const size_t slot = pf_entry_slot(replay, entry);
        for (int k = 0; k < count; k++)
            entries->goals[slot * count + k] =
                (uint32_t)(final - entry) - replay->episode[pf_below(&rng, passed)];
        entries->goal_states[slot] = PF_GOALS_CHOSEN;
        later = entry;
    }
}

static void close_entry(pf_replay_buffer *replay, int64_t row, pf_ending ending) {
    const pf_entries *entries = &replay->entries;
    const int64_t open = open_entry(replay, row);
    if (open == NONE) return;
    const size_t slot = pf_entry_slot(replay, open), logits = pf_mask_columns(&replay->spec);
    const int needs_final = ending == PF_TRUNCATED || replay->layout.hindsight.count;
    if (ending != PF_LOST && needs_final) {
        const int64_t final = add_observation(replay, row, replay->layout.final_observations);
        if (open < oldest(replay)) return;
        // The env gives no mask for a final observation, so the last one stands in.
        memcpy(entries->legal + pf_entry_slot(replay, final) * logits,
               entries->legal + slot * logits, logits);
        if (replay->layout.hindsight.count) choose_goals(replay, row, final);
    }
    if (ending != PF_TRUNCATED)
        entries->kinds[slot] = ending == PF_LOST ? PF_ENTRY_PASSIVE : PF_ENTRY_TERMINATED;
}

static void close_entries(pf_buffer *self, const pf_tile *tile, pf_ending ending) {
    if (ending == PF_CUT) return; // they stay open
    for (int i = 0; i < tile->count; i++) {
        close_entry((pf_replay_buffer *)self, tile->rows[i], ending);
        self->open_index[tile->rows[i]] = NONE;
    }
}

void pf_replay_buffer_init(pf_replay_buffer *replay, const pf_spec *spec,
                           const pf_replay_layout *layout, uint64_t seed, pf_arena *arena) {
    *replay = (pf_replay_buffer){
        .buffer = {begin, has_room, open_entries, add_rewards, close_entries, NULL},
        .spec = *spec,
        .layout = *layout,
        .seed = seed,
    };
    const int64_t rows = spec->num_envs * spec->agents;
    replay->open = pf_take(arena, rows, sizeof(int64_t));
    replay->buffer.open_index = pf_take(arena, rows, sizeof(int32_t));
    for (int64_t row = 0; arena->memory && row < rows; row++) replay->buffer.open_index[row] = NONE;

    pf_entries *entries = &replay->entries;
    const double capacity = layout->capacity;
    const int goals = layout->hindsight.count;
    entries->frames = pf_take(arena, capacity, layout->frame_bytes);
    entries->kinds = pf_take(arena, capacity, 1);
    entries->legal = pf_take(arena, capacity, pf_mask_columns(spec));
    entries->actions = pf_take(arena, capacity, pf_action_columns(spec) * sizeof(float));
    entries->rewards = pf_take(arena, capacity, sizeof(float));
    entries->next = pf_take(arena, capacity, sizeof(uint32_t));
    if (layout->frames > 1 || goals) entries->back = pf_take(arena, capacity, sizeof(uint32_t));
    if (!goals) return;
    entries->goal_states = pf_take(arena, capacity, 1);
    entries->goals = pf_take(arena, capacity, goals * sizeof(uint32_t));
    entries->goal_rewards = pf_take(arena, capacity, goals * sizeof(float));
    replay->episode = pf_take(arena, capacity, sizeof(uint32_t));
}

static int is_transition(const pf_replay_buffer *replay, int64_t entry) {
    return replay->entries.kinds[pf_entry_slot(replay, entry)] >= PF_ENTRY_CONTINUED;
}

static int has_its_frames(const pf_replay_buffer *replay, int64_t entry) {
    for (int frame = 1; frame < replay->layout.frames; frame++)
        if ((entry = earlier(replay, entry)) < oldest(replay)) return 0;
    return 1;
}

// Sums rewards for n steps, or up to the episode's end or the newest observation.
static pf_transition starting_at(const pf_replay_buffer *replay, const pf_return_settings *settings,
                                 int64_t entry) {
    const pf_entries *entries = &replay->entries;
    pf_transition found = {.first = entry, .last = entry, .goal = NONE, .discount = 1.0f};
    for (int step = 0; step < settings->n_steps && is_transition(replay, found.last); step++) {
        const size_t slot = pf_entry_slot(replay, found.last);
        found.reward += found.discount * entries->rewards[slot];
        if (entries->kinds[slot] == PF_ENTRY_TERMINATED) {
            found.discount = 0.0f;
            break;
        }
        found.discount *= settings->gamma;
        found.last += entries->next[slot];
    }
    return found;
}

// The episode's own goal and each of the others are equally likely.
static void relabel(const pf_replay_buffer *replay, Rng *rng, pf_transition *transition) {
    const size_t slot = pf_entry_slot(replay, transition->first);
    const int count = replay->layout.hindsight.count, chosen = pf_below(rng, count + 1);
    if (chosen == count || replay->entries.goal_states[slot] != PF_GOALS_READY) return;
    transition->goal = transition->first + replay->entries.goals[slot * count + chosen];
    transition->reward = replay->entries.goal_rewards[slot * count + chosen];
}

int pf_replay_draw(const pf_replay_buffer *replay, const pf_return_settings *settings,
                   int64_t gradient_step, int64_t count, pf_transition *out) {
    const int64_t first = oldest(replay), kept = replay->added - first;
    if (kept == 0) return 0;
    Rng rng = pf_stream(pf_minibatch_key(replay, gradient_step), -1); // noise has those from 0
    for (int64_t i = 0; i < count; i++) {
        int64_t entry, draws = 0;
        do {
            if (draws++ == MOST_DRAWS) return 0;
            entry = first + pf_below(&rng, (int)kept);
        } while (!is_transition(replay, entry) || !has_its_frames(replay, entry));
        __builtin_prefetch(frame_of(replay, entry));
        out[i] = starting_at(replay, settings, entry);
        if (replay->layout.hindsight.count) relabel(replay, &rng, &out[i]);
        out[i].reward *= settings->reward_scale;
    }
    return 1;
}

void pf_replay_observation(const pf_replay_buffer *replay, int64_t entry, int64_t goal, char *out) {
    const size_t bytes = replay->layout.frame_bytes;
    for (int frame = replay->layout.frames - 1; frame >= 0; frame--) {
        memcpy(out + frame * bytes, frame_of(replay, entry), bytes);
        if (frame > 0) entry = earlier(replay, entry);
    }
    const pf_hindsight *hindsight = &replay->layout.hindsight;
    if (goal == NONE) return;
    memcpy(out + hindsight->desired, frame_of(replay, goal) + hindsight->achieved,
           hindsight->bytes);
}
