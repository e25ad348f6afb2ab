import numpy as np

from puffer.ocean._driver import Library

def playback(library: Library) -> tuple[float, str] | None: ...
def render(
    library: Library,
    params: np.ndarray,
    state: np.ndarray,
    index: int,
    actions: np.ndarray | None = None,
) -> np.ndarray | None: ...
