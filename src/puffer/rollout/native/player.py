"""Records rollouts on tapes, with a collector and a copy of the policy of its own."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from puffer.core.engine import Engine
from puffer.core.tape import Tape
from puffer.errors import EnvError
from puffer.native._binding import Behaviour, RolloutSpec, Runtime, TapeRecorder
from puffer.native.memory import Heap
from puffer.policy.spaces import PolicySpaces
from puffer.rollout.env_stats import InfoSums
from puffer.rollout.native.collector import NativeCollector
from puffer.rollout.wrappers.portable import PortableWrapper
from puffer.util.machine import ISAS


class Report(NamedTuple):
    """What a rollout's tapes do not hold."""

    env_seconds: float
    infos: InfoSums
    fault: tuple[str, int] | None  # what was not finite and so ended it, and its row in the run
    states: list[Any]  # of the wrappers


@dataclass(frozen=True)
class PlayerRecipe:
    """Called with some envs that have just been reset, it makes a player for them."""

    spaces: PolicySpaces
    behaviour: Callable[[RolloutSpec], Behaviour]
    steps: int
    threads: int
    isa: int
    wrappers: tuple[tuple[type[PortableWrapper], tuple[Any, ...]], ...] = ()  # with their arguments

    def __call__(self, engine: Engine) -> "TapePlayer":
        return TapePlayer(engine, self)


class TapePlayer:
    """A `Player`. What all players share is the behaviour's `dump`, and the key of the noise."""

    def __init__(self, engine: Engine, recipe: PlayerRecipe) -> None:
        self._steps, self._envs = recipe.steps, range(engine.num_envs)
        self._wrappers: list[PortableWrapper] = []
        for kind, arguments in recipe.wrappers:
            engine = kind(engine, *arguments)
            self._wrappers.append(engine)
        threads = recipe.threads if engine.block_envs else 1  # other envs make one region
        runtime = Runtime(threads, Heap("a copy of this policy"), recipe.isa)
        if runtime.isa != recipe.isa:
            warnings.warn(
                f"a worker's CPU lacks {ISAS[recipe.isa]}, so its policy rounds differently. For "
                f"a seed to give the same weights anywhere, set PUFFER_ISA={ISAS[runtime.isa]}",
                stacklevel=1,
            )
        self.collector = collector = NativeCollector(engine, recipe.spaces, runtime, for_tapes=True)
        self._behaviour = recipe.behaviour(collector.spec)
        batch, extras = collector.engine.batch, self._behaviour.extras
        self._recorder = TapeRecorder(collector.spec, batch, extras, recipe.steps)

    def play(
        self, shared: tuple[bytes, int], own: list[Any], tapes: list[Tape], done: list[int] | None
    ) -> Report:
        collector, (weights, noise_key) = self.collector, shared
        for wrapper, state in zip(self._wrappers, own, strict=True):
            wrapper.load_state(self._envs, state)
            if done is not None:
                wrapper.after_reset(wrapper.every_row)
        self._behaviour.load(weights)
        self._recorder.insert(tapes, noise_key, done is not None)
        try:
            collector.play(self._behaviour, self._recorder, self._steps, done)
        except EnvError:
            if not collector.fault():  # that is for the learner to raise: a restart would hide it
                raise
        states = [wrapper.state_of(self._envs) for wrapper in self._wrappers]
        return Report(*collector.take_env_stats(), collector.fault(), states)
