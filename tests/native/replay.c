// replay REGIONS PAUSE_EVERY: collects two rollouts of a toy env, with a fixed behaviour and a
// replay buffer. If PAUSE_EVERY is not 0, some steps return early and are finished by `main`.
// Prints the transitions and the count of pauses. test_collector.py has the env's rules.
#include "program.h"
#include "rl/collect.h"

enum { ENVS = 150, STEPS = 6, ROLLOUTS = 2, MOST_REGIONS = 4, ROOM = ENVS * STEPS * ROLLOUTS };
enum { BY_NEXT_ACTION = -1, STILL_OPEN = -2 }; // beside each pf_ending

// An observation is (the env, the steps that it has taken).
static uint8_t observations[ENVS][2], final_observations[ENVS][2];
static uint8_t terminals[ENVS], truncations[ENVS], masks[ENVS];
static float rewards[ENVS], episode_returns[ENVS];
static int32_t actions[ENVS], episode_lengths[ENVS];
static int pause_every, is_waiting[ENVS];

static void step_env(int env) {
    const int time = ++observations[env][1];
    rewards[env] = (float)(time + 100 * actions[env]);
    terminals[env] = (env + time) % 7 == 0;
    truncations[env] = (env + time) % 5 == 0;
    masks[env] = (env + 2 * time) % 3 != 0;
    final_observations[env][0] = env;
    final_observations[env][1] = 200 + time;
}

static int step_envs(void *envs, int64_t first, int64_t last) {
    (void)envs;
    const int pauses = pause_every && (first + observations[first][1]) % pause_every == 0;
    for (int64_t env = first; env < last; env++) {
        is_waiting[env] = pauses;
        if (!pauses) step_env(env);
    }
    return !pauses;
}

typedef struct {
    pf_behaviour behaviour;
    pf_column actions[MOST_REGIONS], extras[MOST_REGIONS];
} Fixed;

static pf_decision act(pf_behaviour *self, const pf_tile *tile, const pf_noise *noise) {
    Fixed *fixed = (Fixed *)self;
    for (int i = 0; i < tile->count; i++) {
        fixed->actions[tile->region][i] = (int)(tile->obs[2 * i] + tile->obs[2 * i + 1]) % 4;
        fixed->extras[tile->region][i] = (float)(noise->key + noise->counters[i]);
    }
    return (pf_decision){&fixed->actions[tile->region], &fixed->extras[tile->region]};
}

typedef struct {
    float env, time, action, noise, reward, next_time;
    int ending;
} Transition;

typedef struct {
    pf_buffer buffer;
    int rollouts;
    int32_t counts[MOST_REGIONS], open_index[ENVS];
    Transition transitions[MOST_REGIONS * ROOM];
} Replay;

static uint64_t begin(pf_buffer *self) { return 10000 * ++((Replay *)self)->rollouts; }

static int has_room(pf_buffer *self, int region, int count) {
    return ((Replay *)self)->counts[region] + count <= ROOM;
}

static void finish(Replay *replay, const pf_tile *tile, int i, int ending) {
    Transition *transition = &replay->transitions[replay->open_index[tile->rows[i]]];
    transition->next_time = tile->obs ? tile->obs[2 * i + 1] : -1.0f;
    transition->ending = ending;
    replay->open_index[tile->rows[i]] = -1;
}

static void open_transitions(pf_buffer *self, const pf_tile *tile, pf_decision decision) {
    Replay *replay = (Replay *)self;
    for (int i = 0; i < tile->count; i++) {
        if (replay->open_index[tile->rows[i]] >= 0) finish(replay, tile, i, BY_NEXT_ACTION);
        const int32_t index = tile->region * ROOM + replay->counts[tile->region]++;
        replay->open_index[tile->rows[i]] = index;
        replay->transitions[index] = (Transition){
            .env = tile->obs[2 * i],
            .time = tile->obs[2 * i + 1],
            .action = decision.actions[0][i],
            .noise = decision.extras[0][i],
            .next_time = -1.0f,
            .ending = STILL_OPEN,
        };
    }
}

static void add_rewards(pf_buffer *self, int region, pf_rows rows, const float *given) {
    (void)region;
    for (int64_t at = 0; at < rows.count; at++) {
        const int32_t index = self->open_index[pf_row_at(rows, at)];
        if (index >= 0) ((Replay *)self)->transitions[index].reward += given[pf_row_at(rows, at)];
    }
}

static void close_transitions(pf_buffer *self, const pf_tile *tile, pf_ending ending) {
    for (int i = 0; i < tile->count; i++) finish((Replay *)self, tile, i, ending);
}

static Fixed fixed = {.behaviour = {.act = act}};
static Replay replay = {
    .buffer = {begin, has_room, open_transitions, add_rewards, close_transitions,
               replay.open_index},
};

static void print_transitions(int regions) {
    const char *separator = "";
    for (int region = 0; region < regions; region++) {
        for (int i = 0; i < replay.counts[region]; i++, separator = ", ") {
            const Transition *t = &replay.transitions[region * ROOM + i];
            printf("%s[%g, %g, %g, %g, %g, %g, %d]", separator, t->env, t->time, t->action,
                   t->noise, t->reward, t->next_time, t->ending);
        }
    }
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    const int32_t choices[] = {4};
    const pf_spec spec = {
        .features = 2,
        .obs_type = PF_BYTES,
        .parts = {.discrete = 1, .choices = choices, .logits = 4},
        .num_envs = ENVS,
        .agents = 1,
        .all_rows = ENVS,
        .regions = atoi(argv[1]),
        .block_envs = 1,
    };
    const pf_batch batch = {
        .observations = observations,
        .final_observations = final_observations,
        .actions = actions,
        .rewards = rewards,
        .terminals = terminals,
        .truncations = truncations,
        .episode_returns = episode_returns,
        .episode_lengths = episode_lengths,
        .masks = masks,
    };
    pause_every = atoi(argv[2]);
    for (int env = 0; env < ENVS; env++)
        observations[env][0] = env, masks[env] = env % 3 != 0, replay.open_index[env] = -1;

    static pf_collector collector;
    INIT(pf_collector_init, &collector, &spec, &batch, PF_BASELINE);
    pf_pool *pool = pf_pool_create(spec.regions);
    int pauses = 0;
    for (int rollout = 0; rollout < ROLLOUTS; rollout++) {
        pf_collector_begin(&collector, &fixed.behaviour, &replay.buffer);
        for (; !pf_collect(&collector, pool, step_envs, NULL, STEPS); pauses++) {
            for (int env = 0; env < ENVS; env++)
                if (is_waiting[env]) step_env(env), is_waiting[env] = 0;
        }
    }
    pf_pool_destroy(pool);
    printf("{\"pauses\": %d, \"transitions\": [", pauses);
    print_transitions(spec.regions);
    puts("]}");
}
