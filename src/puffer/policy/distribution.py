"""The action distributions in NumPy. `NetSpec` says which one a network's outputs are for."""

import numpy as np

from puffer.errors import InvalidValue
from puffer.policy.model import Model

LOG_STD_RANGE = -20.0, 2.0  # of a squashed Gaussian
_EDGE = 1 - 2.0**-24  # float32 rounds tanh to 1 from here on
_HALF_LOG_TWO_PI = 0.5 * np.log(2 * np.pi)


def choose_actions(
    model: Model, outputs: np.ndarray, legal: np.ndarray | None, rng: np.random.Generator | None
) -> np.ndarray:
    """Actions as the env takes them, from the action head. With no `rng`, the greedy ones."""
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


def log_probs(
    model: Model, outputs: np.ndarray, legal: np.ndarray | None, actions: np.ndarray
) -> np.ndarray:
    """Of [rows][columns] of actions as the env takes them, with densities in the env's units."""
    spaces, net, outputs = model.spaces, model.net, outputs.astype(np.float64)
    total, first, rows = np.zeros(len(outputs)), 0, np.arange(len(outputs))
    for part, count in enumerate(spaces.choices):
        logits, chosen = outputs[:, first : first + count], actions[:, part].astype(np.int64)
        allowed = np.ones(logits.shape, bool) if legal is None else legal[:, first:][:, :count]
        is_stuck = ~allowed.any(axis=1, keepdims=True)
        logits = np.where(is_stuck, 0.0, np.where(allowed, logits, -np.inf))
        first += count
        if net.distribution == "greedy":
            chances = np.isfinite(logits) / np.isfinite(logits).sum(1, keepdims=True)
            is_best = chosen == logits.argmax(axis=1)
            chance = net.exploration * chances[rows, chosen] + (1 - net.exploration) * is_best
            total += np.log(chance, out=np.full_like(chance, -np.inf), where=chance > 0)
        else:
            total += logits[rows, chosen] - np.logaddexp.reduce(logits, axis=1)
    if spaces.low:
        center, radius, *_ = spaces.action_scaling
        varies = radius > 0  # a range of no width leaves no choice
        unscaled = (actions[:, len(spaces.choices) :] - center) / np.where(varies, radius, 1)
        densities = _log_densities(model, outputs[:, first:], unscaled)
        total += (densities[:, varies] - np.log(radius[varies])).sum(axis=1)
    return total.astype(np.float32)


def _log_densities(model: Model, outputs: np.ndarray, x: np.ndarray) -> np.ndarray:
    net, means, log_slope = model.net, outputs[:, : x.shape[1]], 0.0
    if net.distribution == "gaussian":
        log_std = model.weights["log_std"]
    elif net.distribution == "squashed":
        log_std, x = outputs[:, x.shape[1] :].clip(*LOG_STD_RANGE), x.clip(-_EDGE, _EDGE)
        x, log_slope = np.arctanh(x), np.log1p(-(x**2))
    elif net.exploration:
        log_std, means = np.log(net.exploration), np.tanh(means)
    else:
        raise InvalidValue("this policy was trained with no action_noise, so it has no density")
    return -0.5 * ((x - means) / np.exp(log_std)) ** 2 - log_std - _HALF_LOG_TWO_PI - log_slope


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
