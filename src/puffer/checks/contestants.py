"""What `puffer bench` times: Puffer's layouts for an env, and the usual other ways to step it."""

import contextlib
import sys
import tomllib
from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv

from puffer.checks import peers
from puffer.core.recipe import EnvSource
from puffer.core.vec_env import engine_of
from puffer.errors import CompileError, InvalidValue
from puffer.ocean import catalog
from puffer.util.text import printable, say
from puffer.vector import make
from puffer.vector.creators import bound_creators
from puffer.vector.measure import rate, stepper
from puffer.vector.tune import layouts

TWIN_ENVS = 1024  # of the Ocean env that follows a Gymnasium env
COMPILED_ENVS = 256  # or more; with fewer, the call from Python takes much of the time
MOST_ASYNC_ENVS = 32  # Gymnasium's AsyncVectorEnv starts a process for each


class Contestants:
    """What is to be timed, by the name of its row. Everything is closed with `stack`."""

    def __init__(self, stack: contextlib.ExitStack, given: dict[str, Any]) -> None:
        self._stack, self._given = stack, given
        self.peers: dict[str, Callable[[], int]] = {}
        self.ours: dict[str, Callable[[], int]] = {}
        self.layouts: dict[str, dict[str, Any]] = {}  # of our rows for the env that was asked for

    def enter(self, env: str, source: EnvSource, num_envs: int, chosen: dict[str, Any]) -> None:
        """Add Puffer's layouts for an env, or only the `chosen` one, and the peers."""
        if source.is_ocean:
            self._enter_ocean(env, num_envs, chosen)
        else:
            self._enter_python(env, source, num_envs, chosen)

    def _enter_ocean(self, env: str, num_envs: int, chosen: dict[str, Any]) -> None:
        for name, copy in [("Ocean, copy=True", True), ("Ocean, copy=False", False)]:
            self.layouts[name] = {"num_envs": num_envs, **self._given, **chosen, "copy": copy}
            self._add(name, env, self.layouts[name])
        if not self._given and (twin := _twins().get(catalog.find(env) or "")):
            self._try(f"Plain loop over {twin}", partial(gymnasium.make, twin), peers.plain_loop)
            if getattr(gymnasium.registry.get(twin), "vector_entry_point", None):
                create = partial(gymnasium.make_vec, twin, num_envs, "vector_entry_point")
                self._try(f"Gymnasium's NumPy {twin}", create, peers.gymnasium_vector)

    def _enter_python(
        self, env: str, source: EnvSource, num_envs: int, chosen: dict[str, Any]
    ) -> None:
        twin = next((name for name, gym_id in _twins().items() if gym_id == env), None)
        twin = None if self._given else twin  # its parameters are not the same ones
        threads = chosen.pop("threads", None)
        for layout in [chosen] if chosen else layouts(source, num_envs):
            layout = {"num_envs": num_envs, **self._given, **layout, "copy": False}
            envs = self._add("", env, layout)
            workers = f", {envs.num_workers} workers" if hasattr(envs, "num_workers") else ""
            name = f"Puffer {type(envs).__name__}{workers}"
            self.ours[name], self.layouts[name] = self.ours.pop(""), layout
        if twin:
            layout = {"num_envs": TWIN_ENVS, "threads": threads, "copy": False}
            self._add(f"Ocean twin {twin}, {TWIN_ENVS:,} envs", twin, layout)
        engine = engine_of(envs)
        creators, api = bound_creators(engine.recipe, num_envs), engine.structure.api
        if api != "native" and not chosen:
            self._enter_compiled(env, max(num_envs, COMPILED_ENVS), threads)
        elif threads is not None and not twin:
            raise InvalidValue(
                f"--threads is for an Ocean env or a compiled one, and not for this {env}"
            )
        if api in peers.LOOPS:
            self._try("Plain loop", creators[0], peers.LOOPS[api])
        if api == "gymnasium":
            few = creators[:MOST_ASYNC_ENVS]
            some = f", {len(few)} envs" if len(few) < num_envs else ""
            self._try("Gymnasium Sync", partial(SyncVectorEnv, creators), peers.gymnasium_vector)
            self._try(
                f"Gymnasium Async{some}", partial(AsyncVectorEnv, few), peers.gymnasium_vector
            )

    def _enter_compiled(self, env: str, num_envs: int, threads: int | None) -> None:
        name = f"Puffer compiled, {num_envs:,} envs"
        layout = {"num_envs": num_envs, **self._given, "compile": True, "copy": False}
        layout |= {} if threads is None else {"threads": threads}
        try:
            self._add(name, env, layout)
        except CompileError as error:
            say(f"The compiled row is left out: {printable(' '.join(str(error).splitlines()[:2]))}")
        else:
            self.layouts[name] = layout

    def _add(self, name: str, env: str, layout: dict[str, Any]) -> Any:
        envs = self._stack.enter_context(make(env, **layout))
        self.ours[name] = stepper(envs)
        return envs

    def _try(self, name: str, create: Callable[[], Any], start: Callable[[Any], Any]) -> None:
        """Add a peer, unless it cannot run this env."""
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
    paths = {name: catalog.settings(name) for name in catalog.names()}
    texts = {name: path.read_text("utf-8") for name, path in paths.items() if path.exists()}
    infos = {name: tomllib.loads(text).get("info", {}) for name, text in texts.items()}
    return {name: info.get("gymnasium_id") for name, info in infos.items()}
