"""What a worker takes over from the script, which it never imports."""

import importlib.machinery
import linecache
import os
import re
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from puffer.vector.workers.logs import LogSettings

_MAIN_GUARD = re.compile(r"if\b.*__name__.*__main__")


@dataclass(frozen=True)
class Script:
    argv: list[str]
    package: str | None
    file: str | None  # None unless another process may import it
    module: str | None  # its name, if it was run by `python -m`
    start_method: str | None  # multiprocessing's, if the script has chosen one
    recursion_limit: int
    float_errors: dict[str, Any]  # as `np.seterr` takes them
    logging: LogSettings

    @classmethod
    def current(cls) -> "Script":
        main, multiprocessing = vars(sys.modules["__main__"]), sys.modules.get("multiprocessing")
        file, spec = main.get("__file__"), main.get("__spec__")
        has_guard = any(map(_MAIN_GUARD.match, linecache.getlines(file or "")))
        return cls(
            list(sys.argv),
            main.get("__package__"),
            file if has_guard else None,
            spec.name if spec else None,
            multiprocessing.get_start_method(allow_none=True) if multiprocessing else None,
            sys.getrecursionlimit(),
            # The other modes need the script's callback.
            {kind: mode for kind, mode in np.geterr().items() if mode not in ("call", "log")},
            LogSettings.current(),
        )

    def adopt(self) -> None:
        """Make this process look like the script, apart from its logging and start method."""
        sys.argv[:] = self.argv
        sys.setrecursionlimit(self.recursion_limit)
        np.seterr(**self.float_errors)
        main = sys.modules["__main__"]
        main.__package__ = self.package
        if self.file and os.path.isfile(self.file):
            # By these, the processes of an env's pool import the script if they are not forked.
            main.__file__ = self.file
            if self.module:
                main.__spec__ = importlib.machinery.ModuleSpec(self.module, None)

    def adopt_start_method(self) -> None:
        """Call it once the envs are built: their modules may set one, which works only once."""
        if self.start_method:
            import multiprocessing

            if multiprocessing.get_start_method(allow_none=True) is None:
                multiprocessing.set_start_method(self.start_method)
