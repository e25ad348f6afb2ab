"""The two methods of `random.Random` that are in C. The others are compiled from its own source."""

import math
import random
from typing import Any

from puffer.compiler.front.registry import methods_of
from puffer.compiler.library.intrinsics import assume, c, changed, pure, whole
from puffer.compiler.library.numpy_random import bits


def _keep(generator: Any, has_spare: Any, spare: Any) -> None:
    c(None, "pc_twister_keep(t, {0}, {1}, {2})", changed(generator), has_spare, spare)


@methods_of(random.Random)
class Random:
    def random(self: Any) -> Any:
        return bits(self, float, "double")

    def getrandbits(self: Any, k: Any, /) -> Any:
        count = whole(k)
        assume(0 < count < 64, "drawing this many bits")
        low = bits(self, int, "32")
        return low >> 32 - count if count <= 32 else bits(self, int, "32") >> 64 - count << 32 | low

    def gauss(self: Any, mu: Any = 0.0, sigma: Any = 1.0) -> Any:
        """Its own source sets an attribute, which is part of the state here."""
        if pure(bool, "((pc_twister *){0})->has_spare", self):
            deviate = pure(float, "((pc_twister *){0})->spare", self)
            _keep(self, False, 0.0)
        else:
            angle = self.random() * math.tau
            radius = math.sqrt(-2.0 * math.log(1.0 - self.random()))
            deviate = math.cos(angle) * radius
            _keep(self, True, math.sin(angle) * radius)
        return mu + deviate * sigma
