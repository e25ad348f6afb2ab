// Data, metrics and masks, in Lanes: a shop orders stock, and sells it at its branch's prices.
#include "env.h"

#define ENV_LAYOUT LANES
#define ENV_OBS_SHAPE 4 // the price, the holiday, the stock and the mood
#define ENV_ACTIONS 3   // boxes to order
#define ENV_HAS_LEGAL
#define ENV_MAX_STEPS 10
#define ENV_PARAMS(P)                                      \
    P(Size, branches, 2, 1, 8, "columns of prices")        \
    P(int, branch, 0, -100, 100, "this shop's column")     \
    P(int, room, 20, 0, 100, "no order goes in from here") \
    P(float, demand, 3, 0, 50, "the most customers in a day")
#define ENV_DATA(D)                                                                  \
    D(float, prices, PF_OPTIONAL, 0, 100, "by day and branch", PF_ANY, params->branches) \
    D(int, holidays, PF_OPTIONAL, -5, 5, "by day", params->prices.shape[0])
DECLARE_PARAMS_AND_DATA();

#define ENV_METRICS(M) M(ordered, "boxes") M(days, "played") M(demand, "the parameter")
DECLARE_METRICS();

typedef struct {
    int day, stock, ordered;
    float mood;
} State;

ENV_FN void reset(State *shop, const Params *params, Rng *rng) {
    shop->mood = pf_uniform(rng, 0.0f, params->demand);
}

ENV_FN Outcome step(State *shop, const Params *params, int action, Rng *rng) {
    int customers = pf_below(rng, 1 + (int)params->demand), sold = customers < shop->stock ? customers : shop->stock;
    shop->stock += 4 * action - sold;
    shop->ordered += action;
    float income = (float)sold * (1.0f + prices_at(params, shop->day++, params->branch));
    return (Outcome){.reward = income, .terminated = shop->stock > 40};
}

ENV_FN void legal(const State *shop, const Params *params, bool *mask) {
    mask[0] = true;
    mask[1] = mask[2] = shop->stock < params->room;
}

ENV_FN void observe(const State *shop, const Params *params, float *obs) {
    obs[0] = prices_at(params, shop->day, params->branch);
    obs[1] = (float)holidays_at(params, shop->day);
    obs[2] = (float)shop->stock;
    obs[3] = shop->mood + params->demand;
}

ENV_FN Range observation_range(const Params *params, int index) { return pf_range(-100, 100); }

ENV_FN void measure(const State *shop, const Params *params, Metrics *metrics) {
    metrics->ordered = (float)shop->ordered;
    metrics->days = (float)shop->day;
    metrics->demand = params->demand;
}
