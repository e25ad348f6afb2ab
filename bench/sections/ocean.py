"""Every Ocean env on one thread, in Y, and beside each peer that has the same env."""

from contextlib import ExitStack

import puffer
from bench.effort import Effort
from bench.ocean_timer import ocean_timer
from bench.peers import envpool_envs, gymnasium_envs
from bench.peers.remote import Remote, in_own_venv
from bench.report.cells import ABSENT, at_least, lead, quartiles, short, table
from bench.report.chart import Chart
from bench.report.page import Block
from bench.yardstick import on_this_cpu, yardstick
from puffer.config.files import tuned
from puffer.vector.measure import Spread, Timer, compare

ROWS = 1024
TARGETS = {  # in Y, for AVX-512
    "`cartpole`": 55,
    "`cartpole`, with copies": 20,
    "`acrobot`": 6,
    "`pong`": 10,
    "`breakout`": 4,
    "`squared`": 10,
    "`tmaze`": 10,
    "`drone`": 3,
    "`g2048`": 2,
    "`connect4`": 5,
    "`snake`": 1.5,
    "`warehouse`": 1,
    "`craft`": 0.2,
    "`tetris`": 1,
    "`kitchen`": 1,
    "`battle`": 0.5,
    "`traffic`": 1,
}
VARIANTS = {", with copies": {"copy": True}, ", each with its own gravity": {"varied": "gravity"}}
PEERS = ["Gymnasium Sync", "Gymnasium NumPy", "EnvPool", "gymnax"]
JAX_GENERATORS = ["threefry2x32", "unsafe_rbg"]  # of random numbers


def cases() -> list[tuple[str, int, str]]:
    """(env, rows, variant), with the envs that peers also have first."""
    names = sorted(puffer.ocean.names(), key=lambda name: not tuned(name).info.gymnasium_id)
    return [
        *[("cartpole", rows, "") for rows in (1, 16, ROWS)],
        *[("cartpole", ROWS, variant) for variant in VARIANTS],
        ("acrobot", 1, ""),
        *[(name, ROWS, "") for name in names if name != "cartpole"],
    ]


def peer_timers(
    stack: ExitStack, pool: Remote | None, jax: Remote | None, env: str, rows: int, effort: Effort
) -> dict[str, Timer | None]:
    trial, choices = effort.seconds(0.15), [(env, rows, name) for name in JAX_GENERATORS]
    return gymnasium_envs.vector_timers(stack, env, rows, processes=False) | {
        "EnvPool": pool and envpool_envs.at_its_best(pool, env, rows, trial),
        "gymnax": jax and jax.fastest("bench.peers.gymnax_envs:stepper", choices, trial),
    }


def measure(effort: Effort) -> Block:
    y, ys, ours, theirs, chart = yardstick(), [], [], [], Chart("Env steps a second")
    with ExitStack() as stack:
        pool, jax = in_own_venv(stack, "envpool"), in_own_venv(stack, "gymnax")
        for name, rows, variant in cases():
            twin = None if variant else tuned(name).info.gymnasium_id
            peers = peer_timers(stack, pool, jax, twin, rows, effort) if twin else {}
            timers = {"Y": y, "Puffer": ocean_timer(name, rows, **VARIANTS.get(variant, {}))}
            timers |= {peer: timer for peer, timer in peers.items() if timer}
            found = compare(timers, effort.seconds(0.6))
            ys += [rates["Y"] for rates in found.rounds]

            label = f"`{name}`{variant}"
            in_y, target = found.ratio("Puffer", "Y"), TARGETS.get(label)
            verdict = at_least(in_y.median, on_this_cpu(target)) if target and rows == ROWS else ""
            speed = short(found.rate("Puffer").median)
            ours.append([label, f"{rows:,}", speed, quartiles(in_y), verdict])
            if twin:
                cells = dict.fromkeys(peers, ABSENT)
                for key in list(timers)[1:]:
                    chart.add(f"{rows:,} {twin}", key, found.rate(key))
                    times = found.ratio("Puffer", key).median
                    cells[key] = f"{short(found.rate(key).median)}, {lead(times)}"
                theirs.append([twin, f"{rows:,}", *[cells.get(peer, "") for peer in PEERS]])
    parts = [
        table(["Env", "Rows", "Steps/s", "In Y", "Target"], ours),
        "Each peer's steps/s, and how many times that Ocean's are:",
        table(["Env", "Envs", *PEERS], theirs),
    ]
    return Block("\n\n".join(parts), chart, f"Y was {quartiles(Spread.of(ys), short)} steps/s.")
