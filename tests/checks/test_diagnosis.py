from functools import partial

import numpy as np
from gymnasium import spaces
from toy_envs import Scripted

import puffer
from puffer.checks.diagnosis import diagnose


def test_a_finding_names_the_field_of_a_nested_observation():
    space = spaces.Dict(a=spaces.Discrete(2), b=spaces.Box(0, 1, (1,), np.float64))
    env = partial(Scripted, space, [{"a": 0, "b": np.array([np.nan])}])
    report = diagnose(partial(puffer.make, env), 5, None)
    assert 'finite observation["b"]' in report.findings
