from typing import Any

import numpy as np

from puffer.core.batch import Batch

def best_isa() -> int: ...

class ActionWriter:
    def __init__(self, batch: Batch) -> None: ...
    def write(self, actions: Any, hold: np.ndarray | None = None) -> int: ...
