"""Takes a step both compiled and in the twin, and requires the same bytes of the two."""

from typing import Any

from puffer.compiler.runtime import clocks
from puffer.compiler.runtime.comparison import difference
from puffer.core.engine import Infos
from puffer.emulation._loop import labelled
from puffer.errors import CompileError, EnvError
from puffer.vector.compiled.twins import Twins

_ALWAYS = ("observations", "rewards", "terminals", "truncations", "env_resets", "action_masks")
_AT_ENDS = ("final_observations", "episode_returns", "episode_lengths")


def checked_step(twins: Twins, i: int, infos: Infos) -> int | None:
    """Step an env that is in its twin, and leave it there.

    Returns the compiled step's trap, or 0; or None if the env could not be loaded before or after.
    """
    if not (twins.load_outside() and twins.load(i)):
        twins.step(i, infos)
        return None
    trap, image, reports = twins.driver.rehearse(i, times := clocks.now())
    twins.forget(i)
    own = [labelled(*reports.read(0)[1:], i, i)] if reports else []
    ours, theirs = _results(twins, i, own), Infos()
    length = int(twins.steppers[i].totals[1])
    try:
        with clocks.staged([] if trap else twins.clock_places, times):
            twins.step(i, theirs)
    except EnvError as error:
        if trap:
            raise
        raise _fault(i, length, f"it went on, but in Python {error}") from None
    infos += theirs
    if trap:
        return trap
    found = difference(ours, _results(twins, i, theirs))
    if not found and not twins.is_outside_changed():
        if not twins.load(i):
            return None
        found = difference(_state(image), _state(twins.driver.image(i)), "self")
        twins.forget(i)
    if found:
        raise _fault(i, length, found.lstrip("."))
    return 0


def _results(twins: Twins, i: int, infos: Infos) -> dict[Any, Any]:
    batch = twins.batch
    names = _ALWAYS + _AT_ENDS if batch.env_resets[i] else _ALWAYS
    rows = {
        name: getattr(batch, name)[i].copy() for name in names if getattr(batch, name) is not None
    }
    return {None: Twins, **rows, "infos": infos}


def _state(image: dict[Any, Any]) -> dict[Any, Any]:
    return {key: value for key, value in image.items() if key != "start"}


def _fault(i: int, length: int, found: str) -> CompileError:
    return CompileError(
        f"compiled env {i} differs from its Python in step {length + 1} of an episode: {found}. "
        "This is a fault in Puffer; please report it. compile=False avoids it"
    )
