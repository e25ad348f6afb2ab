"""Ocean on an NVIDIA GPU: the same headers, compiled at run time by NVRTC, filling torch tensors.

Only `gpu.py` needs a GPU, and `nvrtc.py` does not even need torch.
"""

import re
from typing import Any

from puffer.core.vec_env import VecEnv
from puffer.errors import InvalidValue
from puffer.ocean.definition import Definition


def make(definition: Definition, num_envs: int, device: Any, **settings: Any) -> VecEnv:
    """Ocean envs on `device`. `settings` are `params`, `seed` and `copy`."""
    if not re.fullmatch(r"cuda(:(0|[1-9]\d?))?", str(device)):
        raise InvalidValue(f'device must be "cpu", "cuda" or "cuda:N", not {device!r}')
    try:
        import torch
    except ImportError:
        raise InvalidValue(f'device="{device}" needs torch: run `pip install torch`') from None
    from puffer.ocean.cuda.env import make_checked

    return make_checked(definition, num_envs, torch.device(device), **settings)
