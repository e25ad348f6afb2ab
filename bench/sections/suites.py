"""The envs that people benchmark on, compiled: MiniGrid, PettingZoo and MuJoCo."""

import statistics
from contextlib import ExitStack

from bench.compiling import build_times, compiled_timer, use_own_cache
from bench.effort import Effort
from bench.peers import envpool_envs, gymnasium_envs
from bench.peers.install import require
from bench.peers.remote import Remote, in_own_venv
from bench.report.cells import ABSENT, at_least, lead, number, quartiles, short, table, verdict
from bench.report.page import Block
from puffer.checks.peers import LOOPS
from puffer.emulation.describe import api_of
from puffer.vector.creators import locate
from puffer.vector.measure import compare, timer

MINIGRID = [
    f"MiniGrid-{task}-v0"
    for task in (
        *("Empty-8x8", "DoorKey-8x8", "FourRooms", "LavaGapS7", "Dynamic-Obstacles-8x8"),
        "KeyCorridorS3R3",
    )
]
PETTINGZOO = [
    *(f"mpe2.{name}_v4:parallel_env" for name in ("simple_spread", "simple_tag")),
    *(f"pettingzoo.classic.{name}_v3:env" for name in ("tictactoe", "connect_four")),
]
WITH_TARGETS = ("Hopper-v5", "HalfCheetah-v5", "Ant-v5")
MUJOCO = [
    *WITH_TARGETS,
    *("Humanoid-v5", "HumanoidStandup-v5", "InvertedDoublePendulum-v5", "InvertedPendulum-v5"),
    *("Pusher-v5", "Reacher-v5", "Swimmer-v5", "Walker2d-v5"),
]
MUJOCO_ENVS = 64


def python_row(env: str, effort: Effort) -> tuple[float, list[str]]:
    if env in MINIGRID:
        loop = gymnasium_envs.loop(env)
    else:
        loop = LOOPS[api_of(made := locate(env).creators[0]())](made)
    with ExitStack() as stack:
        timers = {"ours": compiled_timer(stack, env, effort), "loop": timer(loop)}
        found = compare(timers, effort.seconds(2))
    ratio, rates = found.ratio("ours", "loop"), map(found.rate, ("loop", "ours"))
    target = at_least(ratio.median, 50 if env in PETTINGZOO else None)
    return ratio.median, [*(short(rate.median) for rate in rates), quartiles(ratio), target]


def mujoco_row(env: str, effort: Effort, pool: Remote | None) -> list[str]:
    has_targets = env in WITH_TARGETS
    with ExitStack() as stack:
        timers = {str(n): compiled_timer(stack, env, effort, MUJOCO_ENVS, n) for n in (1, 2)}
        timers["loop"] = timer(gymnasium_envs.loop(env))
        if pool and has_targets:
            timers["pool"] = envpool_envs.at_its_best(pool, env, MUJOCO_ENVS, effort.seconds(0.3))
        found = compare(timers, effort.seconds(4 if has_targets else 1), turn=0.1)
    cells = [short(found.rate("loop").median)]
    for threads, target in (("1", 1.6), ("2", 2.8)):
        ratio = found.ratio(threads, "loop")
        cells += [quartiles(ratio), at_least(ratio.median, target if has_targets else None)]
    if "pool" in timers:
        return [*cells, lead(found.ratio("2", "pool").median)]
    return [*cells, ABSENT if has_targets else ""]


def measure(effort: Effort) -> Block:
    require("minigrid", "mpe2", "pettingzoo", "pygame-ce", "mujoco", "imageio")
    use_own_cache()
    minigrid, pettingzoo, mujoco = (
        effort.pick(envs, envs[:1]) for envs in (MINIGRID, PETTINGZOO, MUJOCO)
    )
    firsts = {env: build_times(env)[0] for env in minigrid + pettingzoo + mujoco}
    speed_ups, rows = {}, []
    for env in minigrid + pettingzoo:
        speed_ups[env], cells = python_row(env, effort)
        rows.append([env.partition(":")[0].rpartition(".")[2], *cells, f"{firsts[env]:.1f} s"])
    with ExitStack() as stack:
        pool = in_own_venv(stack, "envpool")
        physics = [[env, *mujoco_row(env, effort, pool), f"{firsts[env]:.1f} s"] for env in mujoco]
    mean, longest = statistics.geometric_mean(map(speed_ups.get, minigrid)), max(firsts.values())
    summary = [
        ["The geometric mean of MiniGrid's speed-ups", number(mean), at_least(mean, 100)],
        ["The longest first build", f"{longest:.1f} s", verdict("under 30", longest < 30)],
    ]
    speeds = ["One thread", "Target", "Two threads", "Target", "Two over EnvPool"]
    tables = [
        table(["Measure", "Result", "Target"], summary),
        table(["Env", "Plain loop", "Compiled", "Speed-up", "Target", "First build"], rows),
        table(["Env", "Plain loop", *speeds, "First build"], physics),
    ]
    return Block("\n\n".join(tables))
