"""The action distribution in NumPy: a categorical for each discrete part, else a Gaussian."""

import numpy as np

from puffer.policy.model import Model


def choose_actions(
    model: Model, outputs: np.ndarray, legal: np.ndarray | None, rng: np.random.Generator | None
) -> np.ndarray:
    """Actions as the env takes them, from logits and means. With no `rng`, the likeliest."""
    spaces = model.spaces
    discrete, total = len(spaces.choices), sum(spaces.choices)
    actions = np.empty(
        (len(outputs), discrete + len(spaces.low)), np.float32 if spaces.low else np.int64
    )
    logits, means = outputs[:, :total], outputs[:, total:]
    if rng is not None:  # the largest logit under Gumbel noise is a sample of the softmax
        logits = logits + rng.gumbel(size=logits.shape)
        noise = rng.standard_normal(means.shape, np.float32)
        means = means + np.exp(model.weights["log_std"]) * noise
    if legal is not None:
        logits = np.where(legal, logits, -np.inf)
    first = 0
    for part, count in enumerate(spaces.choices):
        actions[:, part] = logits[:, first : first + count].argmax(axis=1)
        first += count
    if spaces.low:
        center, radius, low, high = spaces.action_scaling
        actions[:, discrete:] = (center + radius * means).clip(low, high)
    return actions.reshape(len(outputs), *spaces.action_shape)
