// The buffer of the off-policy algorithms: a ring of the latest transitions, from every row.
//
// An entry holds one observation as the env gave it, and what its agent did then. It links to the
// entry of that agent's next observation, so none is stored twice. A final observation has an entry
// of its own. Of a stack of frames, an entry holds the newest, and links back to the one before.
#pragma once

#include "rl/collect.h"

typedef enum {
    PF_ENTRY_PASSIVE,   // only an observation or a frame, or an action whose step was lost
    PF_ENTRY_OPEN,      // its next observation is not known yet
    PF_ENTRY_CONTINUED, // this and the next are transitions; here the episode might have gone on
    PF_ENTRY_TERMINATED,
} pf_entry_kind;

// In hindsight replay, a transition of a finished episode gets other goals: ones that were achieved
// later in that episode. The caller then works out their rewards, and marks the transition ready.
typedef enum { PF_GOALS_NONE, PF_GOALS_CHOSEN, PF_GOALS_READY } pf_goals_state;

typedef struct {
    int count;                       // of other goals for each transition; 0 for no hindsight
    size_t achieved, desired, bytes; // where the two goals lie in an observation
} pf_hindsight;

typedef struct {
    int64_t capacity; // entries; at most INT32_MAX
    int frames;       // in an observation
    size_t frame_bytes;
    const char *observations, *final_observations; // the batch's, before any encoding
    pf_hindsight hindsight;
} pf_replay_layout;

// Each is [capacity][...]. Links are distances between entries, and 0 for none.
typedef struct {
    char *frames;
    uint8_t *kinds, *legal; // [logits]
    float *actions;         // [columns], before scaling
    float *rewards;
    uint32_t *next, *back; // `back` is null unless there are stacks or hindsight
    uint8_t *goal_states;  // this and what follows are for hindsight
    uint32_t *goals;       // [count]: links to the entries whose achieved goals they are
    float *goal_rewards;   // [count]
} pf_entries;

typedef struct {
    pf_buffer buffer;
    pf_spec spec; // of one region
    pf_replay_layout layout;
    pf_entries entries;
    uint64_t seed;
    int64_t rollouts;  // begun so far; with the seed, this keys the action noise
    int64_t steps;     // transitions opened in the run
    int64_t added;     // entries; they are numbered from 0, and the last `capacity` are kept
    int64_t *open;     // [rows]: the number of the row's open entry, if `open_index` has one
    uint32_t *episode; // [capacity]: working memory for hindsight
} pf_replay_buffer;

void pf_replay_buffer_init(pf_replay_buffer *replay, const pf_spec *spec,
                           const pf_replay_layout *layout, uint64_t seed, pf_arena *arena);

// A drawn transition, of up to n steps. Its return is reward + discount * the value at `last`.
typedef struct {
    int64_t first, last; // entries
    int64_t goal;        // the entry whose achieved goal is to be the desired one, or -1
    float reward, discount;
} pf_transition;

typedef struct {
    int n_steps;
    float gamma, reward_scale;
} pf_return_settings;

// The key of the random numbers of a gradient step. They count from 0.
uint64_t pf_minibatch_key(const pf_replay_buffer *replay, int64_t gradient_step);
// Draws `count` transitions uniformly, with replacement. Returns 0 if it finds too few.
int pf_replay_draw(const pf_replay_buffer *replay, const pf_return_settings *settings,
                   int64_t gradient_step, int64_t count, pf_transition *out);
// Writes an entry's whole observation, with the desired goal of `goal` unless that is -1.
void pf_replay_observation(const pf_replay_buffer *replay, int64_t entry, int64_t goal, char *out);

// Where an entry is in the arrays.
static inline size_t pf_entry_slot(const pf_replay_buffer *replay, int64_t entry) {
    const uint64_t number = entry, capacity = replay->layout.capacity; // any link stays in bounds
    return number < capacity ? number : number % capacity;
}
