"""`craft` and `go` beside the JAX envs that researchers use for the same games."""

from contextlib import ExitStack

from bench.effort import Effort
from bench.ocean_timer import ocean_timer
from bench.peers.remote import in_own_venv
from bench.report.cells import ABSENT, at_least, lead, short, table
from bench.report.page import Block
from puffer.util.machine import usable_cores
from puffer.vector.measure import compare

ENVS = 1024
# By our env: the package, its stepper, the arguments to choose from, rows for one step, the target.
PEERS = {
    "craft": ("craftax", "craftax_classic", [(ENVS // 8,), (ENVS,)], 1, 20),
    "go": ("pgx", "pgx_go", [(ENVS // 4,), (ENVS,)], 2, 10),
}


def row(name: str, effort: Effort) -> list[str]:
    package, module, choices, rows, target = PEERS[name]
    with ExitStack() as stack:
        if not (jax := in_own_venv(stack, "jax", "gymnax", package)):  # gymnax brings Gymnasium
            return [f"`{name}`", package, ABSENT]
        counts = dict.fromkeys([1, usable_cores()])
        timers = {str(threads): ocean_timer(name, ENVS * rows, threads) for threads in counts}
        timers[package] = jax.fastest(f"bench.peers.{module}:stepper", choices, effort.seconds(3))
        found = compare(timers, effort.seconds(8), turn=0.3)
    cells = [f"`{name}`", package, short(found.rate(package).median)]
    for threads in "1", str(usable_cores()):
        times = found.ratio(threads, package).median / rows
        cells.append(f"{short(found.rate(threads).median / rows)}, {lead(times)}")
    return [*cells, at_least(times, target)]


def measure(effort: Effort) -> Block:
    head = ["Env", "Peer", "Its steps/s", "Ours on one thread", "On the same cores", "Target"]
    return Block(table(head, [row(name, effort) for name in PEERS]))
