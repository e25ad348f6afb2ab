// Fly a quadrotor through a course of random waypoints by setting its four motors.
//
// Each waypoint gives +1, and each metre flown towards it +0.5 (away from it, -0.5). Touching the
// ground, or straying 10 m from the waypoint, gives -1 and ends the episode; so does the last
// waypoint, without the penalty. A motor runs from -1 (off) to 1 (full), and values past those are
// clipped. Nothing steadies the drone but its policy.
#include "env.h"

#define ENV_LAYOUT LANES
// in the drone's frame, the way to the waypoint, the velocity, up and the spin; then the height,
// and the share of the course flown
#define ENV_OBS_SHAPE 14
#define ENV_CONTINUOUS 4 // front left, front right, back right, back left
#define ENV_MAX_STEPS 1000
#define ENV_PARAMS(P)                                                       \
    P(int, waypoints, 8, 1, 1000, "in a course")                            \
    P(float, radius, 0.3, 0.01, 2, "within which a waypoint counts, m")     \
    P(float, mass, 1, 0.1, 10, "kg; at 1, it hovers with every motor at 0") \
    P(float, drag, 0.3, 0, 10, "share of the velocity lost a second")
DECLARE_PARAMS();

#define DT 0.02f
#define GRAVITY 9.8f
#define HALF_THRUST (GRAVITY / 4) // of one motor, N
#define LEVER 0.1f                // from a motor to the roll axis and to the pitch axis, m
#define TWIST 0.02f               // a rotor's torque for its thrust, m
#define INERTIA 0.01f             // for each kg, about the roll and pitch axes; twice this in yaw
#define SPIN_DRAG 1.0f
#define MAX_SPIN 30.0f
#define MAX_DISTANCE 10.0f
#define PAY_A_METRE 0.5f

// In the world z is up. In the drone's own frame x is forward, y is left, and z is its thrust.
typedef struct {
    float x, y, z;
} Vector;

typedef struct {
    Vector position, velocity, waypoint; // in the world
    float w;                             // with `axis`, the unit quaternion from drone to world
    Vector axis;
    Vector spin; // in the drone's frame, rad/s
    int reached;
} State;

ENV_FN Vector vector(float x, float y, float z) { return (Vector){x, y, z}; }
ENV_FN float dot(Vector a, Vector b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
ENV_FN Vector scaled(Vector a, float k) { return vector(k * a.x, k * a.y, k * a.z); }

// a + k b
ENV_FN Vector added(Vector a, float k, Vector b) {
    return vector(a.x + k * b.x, a.y + k * b.y, a.z + k * b.z);
}

ENV_FN Vector cross(Vector a, Vector b) {
    return vector(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x);
}

ENV_FN Vector rotated(Vector v, float w, Vector axis) {
    return added(v, 2.0f, cross(axis, added(cross(axis, v), w, v)));
}

ENV_FN Vector to_world(const State *drone, Vector v) { return rotated(v, drone->w, drone->axis); }
ENV_FN Vector to_drone(const State *drone, Vector v) { return rotated(v, -drone->w, drone->axis); }
ENV_FN Vector way(const State *drone) { return added(drone->waypoint, -1.0f, drone->position); }
ENV_FN float distance(const State *drone) { return pf_sqrt(dot(way(drone), way(drone))); }

ENV_FN Vector random_place(Rng *rng) {
    float x = pf_uniform(rng, -2.0f, 2.0f);
    float y = pf_uniform(rng, -2.0f, 2.0f);
    return vector(x, y, pf_uniform(rng, 1.0f, 3.0f));
}

ENV_FN void reset(State *drone, const Params *params, Rng *rng) {
    drone->position = random_place(rng);
    drone->waypoint = random_place(rng);
    drone->w = 1.0f;
}

// Euler's equations for the spin, and then the attitude that it leads to.
ENV_FN void turn(State *drone, Vector torque, float inertia) {
    Vector spin = drone->spin;
    Vector rate = vector(torque.x / inertia - spin.y * spin.z, torque.y / inertia + spin.x * spin.z,
                         torque.z / (2 * inertia));
    spin = added(spin, DT, added(rate, -SPIN_DRAG, spin));
    spin = vector(pf_clamp(spin.x, -MAX_SPIN, MAX_SPIN), pf_clamp(spin.y, -MAX_SPIN, MAX_SPIN),
                  pf_clamp(spin.z, -MAX_SPIN, MAX_SPIN));
    float w = drone->w - DT / 2 * dot(drone->axis, spin);
    Vector axis = added(drone->axis, DT / 2, added(cross(drone->axis, spin), drone->w, spin));
    float to_unit = 1.0f / pf_sqrt(w * w + dot(axis, axis));
    drone->spin = spin;
    drone->w = w * to_unit;
    drone->axis = scaled(axis, to_unit);
}

ENV_FN float thrust(float motor) { return HALF_THRUST * (1.0f + pf_clamp(motor, -1.0f, 1.0f)); }

ENV_FN Outcome step(State *drone, const Params *params, const float *action, Rng *rng) {
    float front_left = thrust(action[0]), front_right = thrust(action[1]);
    float back_right = thrust(action[2]), back_left = thrust(action[3]);
    Vector torque = vector(LEVER * ((front_left + back_left) - (front_right + back_right)),
                           LEVER * ((back_left + back_right) - (front_left + front_right)),
                           TWIST * ((front_left + back_right) - (front_right + back_left)));
    turn(drone, torque, INERTIA * params->mass);

    float lift = (front_left + front_right + back_right + back_left) / params->mass;
    Vector push = added(vector(0, 0, -GRAVITY), lift, to_world(drone, vector(0, 0, 1)));
    float before = distance(drone);
    drone->velocity = added(drone->velocity, DT, added(push, -params->drag, drone->velocity));
    drone->position = added(drone->position, DT, drone->velocity);
    float after = distance(drone);

    bool crashed = (drone->position.z <= 0.0f) | (after > MAX_DISTANCE);
    bool arrived = (after <= params->radius) & !crashed;
    Vector next = random_place(rng); // drawn on every step, so that the loop vectorises
    drone->waypoint.x = arrived ? next.x : drone->waypoint.x;
    drone->waypoint.y = arrived ? next.y : drone->waypoint.y;
    drone->waypoint.z = arrived ? next.z : drone->waypoint.z;
    drone->reached += arrived;
    float reward = PAY_A_METRE * (before - after) + (arrived ? 1.0f : crashed ? -1.0f : 0.0f);
    bool finished = drone->reached >= params->waypoints;
    return (Outcome){.reward = reward, .terminated = crashed | finished};
}

ENV_FN void put(float *obs, Vector v) {
    obs[0] = v.x;
    obs[1] = v.y;
    obs[2] = v.z;
}

ENV_FN void observe(const State *drone, const Params *params, float *obs) {
    put(obs, to_drone(drone, way(drone)));
    put(obs + 3, to_drone(drone, drone->velocity));
    put(obs + 6, to_drone(drone, vector(0, 0, 1)));
    put(obs + 9, drone->spin);
    obs[12] = drone->position.z;
    obs[13] = pf_min((float)drone->reached / (float)params->waypoints, 1.0f);
}

ENV_FN Range observation_range(const Params *params, int index) {
    return index == 13 ? pf_range(0.0f, 1.0f) : pf_range(-PF_INFINITY, PF_INFINITY);
}

ENV_FN Range action_range(const Params *params, int index) { return pf_range(-1.0f, 1.0f); }

#define ENV_HAS_DRAW
#define ENV_FPS 50
#define ENV_KEYS                                                                                \
    "none=0,0,0,0 w=.3,.3,.3,.3 s=-.3,-.3,-.3,-.3 up=-.03,-.03,.03,.03 down=.03,.03,-.03,-.03 " \
    "left=-.03,.03,.03,-.03 right=.03,-.03,-.03,.03"

// As seen from behind, above and a little to the right, with no perspective.
ENV_FN Point seen(Vector v) {
    return pf_point(0.34f * v.x - 0.94f * v.y, 0.38f * v.x + 0.14f * v.y + 0.91f * v.z);
}

// A line down to the ground and a mark there, which show where in the room a thing is.
ENV_FN void draw_shadow(Canvas *canvas, Vector place, Colour colour) {
    Point foot = seen(vector(place.x, place.y, 0));
    pf_line(canvas, foot, seen(place), 0.02f, pf_faded(colour, 0.35f));
    pf_box(canvas, foot, 0.3f, 0.12f, 1, pf_faded(colour, 0.45f));
}

ENV_FN void draw(const State *drone, const Params *params, Canvas *canvas) {
    pf_view(canvas, -3.5f, 4.3f, 3.5f, -1.5f);
    for (int i = -5; i <= 5; i++) {
        float at = 0.5f * i;
        pf_line(canvas, seen(vector(at, -2.5f, 0)), seen(vector(at, 2.5f, 0)), 0.015f, PF_SLATE);
        pf_line(canvas, seen(vector(-2.5f, at, 0)), seen(vector(2.5f, at, 0)), 0.015f, PF_SLATE);
    }
    pf_number(canvas, pf_point(-3.0f, 3.85f), 0.32f, drone->reached, PF_GOLD);
    draw_shadow(canvas, drone->waypoint, PF_GOLD);
    draw_shadow(canvas, drone->position, PF_TEAL);
    pf_disc(canvas, seen(drone->waypoint), params->radius, pf_faded(PF_GOLD, 0.2f));
    pf_ring(canvas, seen(drone->waypoint), params->radius, 0.04f, PF_GOLD);
    for (int motor = 0; motor < 4; motor++) { // three times life size
        Vector arm =
            vector(motor < 2 ? 3 * LEVER : -3 * LEVER, motor % 3 ? -3 * LEVER : 3 * LEVER, 0);
        Vector hub = added(drone->position, 1.0f, to_world(drone, arm));
        pf_line(canvas, seen(drone->position), seen(hub), 0.06f, PF_WHITE);
        Point last = pf_point(0, 0);
        for (int i = 0; i <= 16; i++) {
            Vector blade = vector(pf_cos(i * PF_PI / 8), pf_sin(i * PF_PI / 8), 0.2f);
            Point tip = seen(added(hub, 0.2f, to_world(drone, blade)));
            if (i > 0) pf_line(canvas, last, tip, 0.04f, motor < 2 ? PF_CORAL : PF_TEAL);
            last = tip;
        }
    }
    pf_disc(canvas, seen(drone->position), 0.1f, PF_WHITE);
}
