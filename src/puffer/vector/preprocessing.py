"""The standard wrappers that `puffer.make(..., preprocess=NAME)` puts around an env."""

import importlib.util
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import gymnasium

from puffer.emulation.group import Creator
from puffer.errors import InvalidValue, suggestion
from puffer.vector.creators import FromSpec

# The wrapper skips frames and reads the screen itself, so the env's own picture can be small.
_ATARI_ARGUMENTS = {"frameskip": 1, "obs_type": "grayscale"}


@dataclass(frozen=True)
class Atari:
    """Up to 30 no-ops at a start, 4 frames an action, 84 x 84 grey, and the last 4 stacked.

    A game that lacks that action, such as Backgammon, starts with none.
    """

    creator: Creator

    def __call__(self) -> gymnasium.Env:
        wrappers = gymnasium.wrappers
        env = self.creator(**_ATARI_ARGUMENTS)
        noops = 30 if env.unwrapped.get_action_meanings()[0] == "NOOP" else 0
        return wrappers.FrameStackObservation(wrappers.AtariPreprocessing(env, noops), 4)


def preprocessed(creators: Sequence[Creator], preprocess: Any) -> list[Creator]:
    if preprocess != "atari":
        hint = suggestion(str(preprocess), ["atari"])
        raise InvalidValue(f"unknown preprocess {preprocess!r}; {hint}")
    for creator in creators:
        maker = creator.func if isinstance(creator, partial) else creator
        if not isinstance(maker, FromSpec) or "ale_py" not in str(maker.spec.entry_point):
            raise InvalidValue('preprocess="atari" needs an Atari id, such as ALE/Breakout-v5')
        if given := sorted(_ATARI_ARGUMENTS.keys() & getattr(creator, "keywords", {})):
            raise InvalidValue(
                f'preprocess="atari" sets {given[0]} itself; to train without it, set '
                "policy.preprocess to none"
            )
    if importlib.util.find_spec("cv2") is None:
        raise InvalidValue(
            'preprocess="atari" needs OpenCV: run `pip install opencv-python-headless`'
        )
    return [Atari(creator) for creator in creators]
