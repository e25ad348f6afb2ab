"""The object from which a compiled step reaches an env, and what it shares with its stepper."""

import contextlib
import random
from collections.abc import Iterator
from typing import Any

import numpy as np

from puffer.compiler.runtime._machine import Driver
from puffer.emulation import masks
from puffer.emulation._loop import snapshot
from puffer.emulation.structure import Structure

_SALT = 0x7713


class Root:
    """What the compiled step is given."""

    def __init__(self, env: Any = None) -> None:
        self.env = env
        self.start: Any = None  # what compiled steps have left for the stepper's own `start`

    def after_load(self, stepper: Any, driver: Driver, i: int) -> None:
        """Give the driver what the stepper keeps outside the twin."""

    def after_unload(self, stepper: Any, driver: Driver, i: int) -> None:
        """Bring the stepper up to date."""

    def seed(self, seed: int) -> None:
        """Give it stand-ins for the global generators, and for the system's entropy."""
        words = np.random.SeedSequence([seed, _SALT]).generate_state(3).tolist()
        self.np_random, self.py_random = np.random.RandomState(words[0]), random.Random(words[1])
        self.entropy = np.random.default_rng(words[2])

    @contextlib.contextmanager
    def as_global(self) -> Iterator[None]:
        """A context in which Python draws from the stand-ins."""
        module: Any = np.random.bit_generator
        before = np.random.get_state(legacy=False), random.getstate(), module.randbits
        np.random.set_state(self.np_random.get_state(legacy=False))
        random.setstate(self.py_random.getstate())
        module.randbits = self._entropy_bits
        try:
            yield
        finally:
            with contextlib.suppress(ValueError):  # the script has chosen another bit generator
                self.np_random.set_state(np.random.get_state(legacy=False))
            self.py_random.setstate(random.getstate())
            np.random.set_state(before[0])
            random.setstate(before[1])
            module.randbits = before[2]

    def _entropy_bits(self, count: int) -> int:
        words = self.entropy.bit_generator.random_raw(-(-count // 64))
        return int.from_bytes(words.tobytes(), "little") % (1 << count)


class GymRoot(Root):
    """`start` is the info of a restart, or False if that is empty."""

    def __init__(self, stepper: Any, structure: Structure) -> None:
        super().__init__(stepper.env)
        self.mask_method = masks.method_of(stepper.env) if structure.mask_in_method else None
        self.meter = stepper.meter

    def after_load(self, stepper: Any, driver: Driver, i: int) -> None:
        driver.set_totals(i, *stepper.totals)

    def after_unload(self, stepper: Any, driver: Driver, i: int) -> None:
        stepper.totals[:] = totals = driver.totals(i)
        if totals[1]:
            stepper.start = None
        elif self.start is not None:
            stepper.start = {0: snapshot(self.start)} if self.start else {}
        self.start = None


class AgentsRoot(Root):
    """`start` has the infos of a restart by slot, or is False if the last step made none."""

    def __init__(self, stepper: Any, structure: Structure) -> None:
        super().__init__(stepper.env)
        self.lives, self.totals = stepper.lives, stepper.totals

    def after_unload(self, stepper: Any, driver: Driver, i: int) -> None:
        if self.start is not None:
            stepper.start = None if self.start is False else snapshot(self.start)
        self.start = None


def root_of(stepper: Any, structure: Structure) -> Root:
    return (GymRoot if structure.api == "gymnasium" else AgentsRoot)(stepper, structure)
