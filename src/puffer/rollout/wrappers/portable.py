"""Wrappers that can go to the workers, because no env's rows depend on another's."""

from typing import Any

from puffer.core.engine import Engine
from puffer.core.wrapper import Wrapper


class PortableWrapper(Wrapper):
    """Each worker has a copy around its own envs. State goes out for a rollout, and comes back."""

    def arguments(self) -> tuple[Any, ...]:
        """What its class needs, after an engine, to make such a copy. A change makes new copies."""
        return ()

    def state_of(self, envs: range) -> Any:
        """All that it remembers of these envs between two steps."""

    def load_state(self, envs: range, state: Any) -> None:
        """Take in what `state_of` gave for the same envs, however that copy numbers them."""

    def rows_of(self, envs: range) -> slice:
        return slice(envs.start * self.batch.spec.agents, envs.stop * self.batch.spec.agents)


def unwrapped(engine: Engine) -> tuple[Engine, list[PortableWrapper]]:
    """What lies under an engine's portable wrappers, and those from the innermost out."""
    wrappers: list[PortableWrapper] = []
    while isinstance(engine, PortableWrapper):
        wrappers.insert(0, engine)
        engine = engine.inner
    return engine, wrappers
