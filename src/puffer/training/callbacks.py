"""The built-in callbacks that settings switch on, and the one that hears Ctrl-C."""

import signal
import threading
import time
from collections.abc import Callable
from typing import Any, Self

from puffer.config.train import TrainConfig
from puffer.policy.policy import Policy
from puffer.runs.progress import RECENT_EPISODES, Callback, Progress
from puffer.training.loop import Evaluator
from puffer.training.scores import Evaluation

_ECHO_SECONDS = 0.5  # `timeout` and other launchers pass on a signal that we have had already


def evaluate_every(interval: int, score: Callable[[Policy], Evaluation]) -> Evaluator:
    """Scores the policy every `interval` updates, and after the last."""

    def evaluator(progress: Progress) -> Evaluation | None:
        due = progress.updates % interval == 0 or progress.steps >= progress.total_steps
        return score(progress.policy()) if due else None

    return evaluator


def stop_at_target(config: TrainConfig) -> Callback:
    """Judges by evaluations if there are any, and else by the latest training episodes."""

    def reached(progress: Progress) -> bool:
        score = progress.eval_return
        if not config.eval_interval and progress.episodes >= RECENT_EPISODES:
            score = progress.episode_return
        target = config.stop_at_return
        return score is not None and target is not None and score >= target

    return reached


class StopOnSignal:
    """While entered, Ctrl-C or SIGTERM stops training after the update in progress.

    A second one has its usual effect, in case an env hangs.
    """

    def __init__(self) -> None:
        self.received: int | None = None
        self.latest: Progress | None = None
        self._received_at = 0.0
        self._handlers: dict[int, Any] = {}

    def __call__(self, progress: Progress) -> bool:
        self.latest = progress
        return self.received is not None

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():  # no other may set a handler
            for number in (signal.SIGINT, signal.SIGTERM):
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    self._handlers[number] = signal.signal(number, self._handle)
        return self

    def __exit__(self, *exception: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def _handle(self, number: int, frame: object) -> None:
        if self.received is None:
            self.received, self._received_at = number, time.monotonic()
        elif time.monotonic() - self._received_at > _ECHO_SECONDS:
            self.__exit__()
            signal.raise_signal(number)
