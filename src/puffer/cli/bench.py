"""Time an env under random actions, in Puffer and in the usual other ways.

A step is one agent's step. The rows take short turns, and a speed-up is the median of a row's
ratios to the first. The last line is the fastest `puffer.make` call for this env.
Give the env's own parameters as `--env.KEY VALUE`.
"""

import argparse
import contextlib
import sys
import tomllib
from collections.abc import Callable
from functools import partial
from typing import Any

from puffer.cli.env_flags import add_env_flags, env_arguments
from puffer.cli.output import add_json_flag, print_json, stdout_reserved
from puffer.machine import usable_cores

OCEAN_ENVS = 1024
ENVS_A_CORE = 8  # of Python envs
MOST_ASYNC_ENVS = 32  # Gymnasium's AsyncVectorEnv starts a process for each


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("env", metavar="ENV", help="an Ocean name, Gymnasium id or module:callable")
    parser.add_argument(
        "--num-envs",
        type=int,
        metavar="N",
        help=f"default: {OCEAN_ENVS} for Ocean, else {ENVS_A_CORE} for each core",
    )
    parser.add_argument("--backend", metavar="B", help="of Puffer's backends, time only this one")
    parser.add_argument("--num-workers", type=int, metavar="N", help="processes for a Python env")
    parser.add_argument("--threads", type=int, metavar="N", help="threads for an Ocean env")
    parser.add_argument("--seconds", type=float, default=0.5, metavar="S", help="for each row")
    add_env_flags(parser)
    add_json_flag(parser)


def run(arguments: argparse.Namespace) -> None:
    from puffer.vector.measure import compare, timer
    from puffer.vector.tune import as_arguments

    if not 0 < arguments.seconds < float("inf"):
        raise ValueError(f"--seconds must be a finite number above 0, not {arguments.seconds}")
    with stdout_reserved(arguments.json), contextlib.ExitStack() as stack:
        field = _Field(stack, env_arguments(arguments))
        field.enter(arguments)
        timers = {name: timer(step) for name, step in (field.peers | field.ours).items()}
        found = compare(timers, arguments.seconds)
    speedups = {name: found.ratio(name, next(iter(timers))) for name in timers}
    best = field.layouts[found.fastest(field.layouts)]
    line = f'puffer.make("{arguments.env}", {as_arguments(best)})'
    rows: list[dict[str, Any]] = [
        {
            "name": name,
            "steps_per_second": found.rate(name).median,
            "speedup": median,
            "speedup_quartiles": [low, high],
        }
        for name, (low, median, high) in speedups.items()
    ]
    if arguments.json:
        print_json({"env": arguments.env, "cores": usable_cores(), "rows": rows, "best": line})
        return
    width = max(map(len, timers))
    print(f"{arguments.env}, {best['num_envs']:,} envs, {usable_cores()} cores\n")
    print(f"{'':{width}}  {'steps/s':>14}  {'speed-up':>10}  quartiles")
    for row in rows:
        print(f"{row['name']:{width}}  {row['steps_per_second']:14,.0f}", end="  ")
        print("{1:9,.2f}x  {0:,.2f} to {2:,.2f}".format(*speedups[row["name"]]))
    print(f"\nFastest: {line}")
    if not best.get("copy", True):
        print("With copy=False, each step overwrites the arrays that the last one returned.")


class _Field:
    """What is to be timed, by the name of its row. Everything is closed with `stack`."""

    def __init__(self, stack: contextlib.ExitStack, given: dict[str, Any]) -> None:
        self._stack, self._given = stack, given
        self.peers: dict[str, Callable[[], int]] = {}
        self.ours: dict[str, Callable[[], int]] = {}
        self.layouts: dict[str, dict[str, Any]] = {}  # of our rows for the env that was asked for

    def enter(self, arguments: argparse.Namespace) -> None:
        from puffer.ocean import catalog

        chosen = {key: getattr(arguments, key) for key in ("backend", "num_workers", "threads")}
        chosen = {key: value for key, value in chosen.items() if value is not None}
        is_ocean = catalog.find(arguments.env) or arguments.env.endswith(".h")
        default = OCEAN_ENVS if is_ocean else ENVS_A_CORE * usable_cores()
        num_envs = default if arguments.num_envs is None else arguments.num_envs
        (self._enter_ocean if is_ocean else self._enter_python)(arguments.env, num_envs, chosen)

    def _enter_ocean(self, env: str, num_envs: int, chosen: dict[str, Any]) -> None:
        import gymnasium

        from puffer.ocean import catalog
        from puffer.vector import peers

        for name, copy in [("Ocean, copy=True", True), ("Ocean, copy=False", False)]:
            self.layouts[name] = {"num_envs": num_envs, **self._given, **chosen, "copy": copy}
            self._add(name, env, self.layouts[name])
        if not self._given and (twin := _twins().get(catalog.find(env) or "")):
            self._try(f"Plain loop over {twin}", partial(gymnasium.make, twin), peers.plain_loop)
            if getattr(gymnasium.registry.get(twin), "vector_entry_point", None):
                create = partial(gymnasium.make_vec, twin, num_envs, "vector_entry_point")
                self._try(f"Gymnasium's NumPy {twin}", create, peers.gymnasium_vector)

    def _enter_python(self, env: str, num_envs: int, chosen: dict[str, Any]) -> None:
        from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv

        from puffer.vector import peers
        from puffer.vector.creators import resolve
        from puffer.vector.tune import layouts

        twin = next((name for name, gym_id in _twins().items() if gym_id == env), None)
        twin = None if self._given else twin  # its parameters are not the same ones
        threads = chosen.pop("threads", None) if twin else None
        for layout in [chosen] if chosen else layouts(env, num_envs):
            layout = {"num_envs": num_envs, **self._given, **layout, "copy": False}
            envs = self._add("", env, layout)
            workers = f", {envs.num_workers} workers" if hasattr(envs, "num_workers") else ""
            name = f"Puffer {type(envs).__name__}{workers}"
            self.ours[name], self.layouts[name] = self.ours.pop(""), layout
        if twin:
            layout = {"num_envs": OCEAN_ENVS, "threads": threads, "copy": False}
            self._add(f"Ocean twin {twin}, {OCEAN_ENVS:,} envs", twin, layout)
        _, creators = resolve(env, num_envs, env_kwargs=self._given.get("env_kwargs"))
        api = envs._structure.api
        if api in peers.LOOPS:
            self._try("Plain loop", creators[0], peers.LOOPS[api])
        if api == "gymnasium":
            few = creators[:MOST_ASYNC_ENVS]
            some = f", {len(few)} envs" if len(few) < num_envs else ""
            self._try("Gymnasium Sync", partial(SyncVectorEnv, creators), peers.gymnasium_vector)
            self._try(
                f"Gymnasium Async{some}", partial(AsyncVectorEnv, few), peers.gymnasium_vector
            )

    def _add(self, name: str, env: str, layout: dict[str, Any]) -> Any:
        from puffer.vector import make
        from puffer.vector.measure import stepper

        envs = self._stack.enter_context(make(env, **layout))
        self.ours[name] = stepper(envs)
        return envs

    def _try(self, name: str, create: Callable[[], Any], start: Callable[[Any], Any]) -> None:
        """Add a peer, unless it cannot run this env."""
        from puffer.vector.measure import rate

        with contextlib.ExitStack() as own:
            try:
                step = start(own.enter_context(contextlib.closing(create())))
                rate(step, 0.02)
            except Exception as error:
                print(f"{name} is left out: {error!r}", file=sys.stderr)
                return
            self.peers[name] = step
            self._stack.push(own.pop_all())


def _twins() -> dict[str, str | None]:
    """The Gymnasium id that each Ocean env follows."""
    from puffer.ocean import catalog

    paths = {name: catalog.settings(name) for name in catalog.names()}
    texts = {name: path.read_text("utf-8") for name, path in paths.items() if path.exists()}
    infos = {name: tomllib.loads(text).get("info", {}) for name, text in texts.items()}
    return {name: info.get("gymnasium_id") for name, info in infos.items()}
