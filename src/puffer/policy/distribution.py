"""The action distributions in NumPy. `NetSpec` says which one a network's outputs are for."""

import numpy as np

from puffer.policy.model import Model

LOG_STD_RANGE = -20.0, 2.0  # of a squashed Gaussian


def choose_actions(
    model: Model, outputs: np.ndarray, legal: np.ndarray | None, rng: np.random.Generator | None
) -> np.ndarray:
    """Actions as the env takes them, from the action head. With no `rng`, the likeliest."""
    spaces = model.spaces
    discrete, total = len(spaces.choices), sum(spaces.choices)
    actions = np.empty(
        (len(outputs), discrete + len(spaces.low)), np.float32 if spaces.low else np.int64
    )
    logits, means = outputs[:, :total], outputs[:, total : spaces.action_outputs]
    if rng is not None:
        logits, means = _sampled(model, logits, means, outputs, rng)
    elif model.net.is_squashed:
        means = np.tanh(means)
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


def _sampled(
    model: Model,
    logits: np.ndarray,
    means: np.ndarray,
    outputs: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Scores whose largest is the discrete action, and continuous ones before scaling."""
    net = model.net
    if net.distribution == "greedy":
        explores = rng.random((len(logits), 1)) < net.exploration
        return np.where(explores, rng.random(logits.shape), logits), means
    logits = logits + rng.gumbel(size=logits.shape)  # the largest is then a sample of the softmax
    noise = rng.standard_normal(means.shape, np.float32)
    if net.distribution == "tanh":
        return logits, np.tanh(means) + net.exploration * noise
    if net.distribution == "squashed":
        log_std = outputs[:, means.shape[1] :].clip(*LOG_STD_RANGE)
        return logits, np.tanh(means + np.exp(log_std) * noise)
    return logits, means + np.exp(model.weights["log_std"]) * noise
