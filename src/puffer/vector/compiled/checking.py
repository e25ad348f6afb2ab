"""Takes a step both compiled and in the twin, and requires the same bytes of the two."""

from typing import Any

from puffer.compiler.runtime import clocks
from puffer.compiler.runtime.comparison import difference
from puffer.core.batch import Batch
from puffer.core.engine import Infos
from puffer.errors import CompileError, EnvError
from puffer.vector.compiled.infos import infos_of
from puffer.vector.compiled.twins import Twins


def checked_step(twins: Twins, i: int, infos: Infos) -> int | None:
    """Step an env, and leave it in its twin.

    Returns the compiled step's trap, or 0; or None if the env could not be loaded before or after.
    """
    twins.to_python(i)
    if not (twins.load_outside() and twins.load(i)):
        twins.step(i, infos)
        return None
    stepper, times = twins.steppers[i], clocks.now()
    before = _copies(rows := stepper.batch)
    trap, image, reports, written = twins.driver.rehearse(i, times, lambda: _copies(rows))
    twins.forget(i)
    for name, array in before.items():
        getattr(rows, name)[...] = array
    own, theirs = list(infos_of(reports, [], rows.spec.agents)), Infos()
    length = int(stepper.totals[rows.spec.agents :].max())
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
    found = difference(
        {None: Batch, **written, "infos": own}, {None: Batch, **_copies(rows), "infos": theirs}
    )
    if not found and not twins.is_outside_changed():
        if not twins.load(i):
            return None
        found = difference(_state(image), _state(twins.driver.image(i)), "self")
        twins.forget(i)
    if found:
        raise _fault(i, length, found.lstrip("."))
    return 0


def _copies(rows: Batch) -> dict[str, Any]:
    return {name: getattr(rows, name).copy() for name in rows.spec.fields()}


def _state(image: dict[Any, Any]) -> dict[Any, Any]:
    return {key: value for key, value in image.items() if key != "start"}


def _fault(i: int, length: int, found: str) -> CompileError:
    return CompileError(
        f"compiled env {i} differs from its Python in step {length + 1} of an episode: {found}. "
        "This is a fault in Puffer; please report it. compile=False avoids it"
    )
