"""The clocks, which wrappers read to time an episode."""

from collections.abc import Callable
from typing import Any

from puffer.compiler.front.interpreter import Interpreter
from puffer.compiler.front.registry import implements, macro
from puffer.compiler.front.values import Single, Value
from puffer.compiler.model.types import Scalar
from puffer.compiler.runtime.clocks import KINDS, places_in


def _reader(clock: Callable[[], float]) -> Any:
    def read(cx: Interpreter) -> Value:
        if all(own is not clock for *_, own in places_in(one for _, one in cx.outside.values())):
            cx.unsupported("a clock that is held in an object; call it by its name")
        cx.effect(f"pc_clock(t, {KINDS[clock]})", target=(seconds := cx.declare("double")))
        return Single(Scalar(float), seconds)

    return macro(read)


for _clock in KINDS:
    implements(_clock)(_reader(_clock))
