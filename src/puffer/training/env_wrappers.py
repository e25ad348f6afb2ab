"""Warns of wrappers in an env's creator that a policy cannot take along."""

import warnings

from puffer.core.engine import Engine


def warn_of_normalizer(engine: Engine) -> None:
    if engine.structure and engine.structure.normalizes_observations:
        warnings.warn(
            f"{engine.name} is wrapped in NormalizeObservation, whose statistics start afresh in "
            "each env and are in no checkpoint, so a policy may play badly on new envs. Train "
            "without it: train.normalize_observations does the same, and is saved with the policy",
            stacklevel=1,  # one place, so that it is shown once for a run and its evaluations
        )
