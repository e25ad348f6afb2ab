"""One step of a Gymnasium env into its row, with autoreset: what emulation's GymStepper does."""

from typing import Any

from puffer.compiler.library.intrinsics import assume, c, pure
from puffer.compiler.library.rows import (
    flag_of,
    has_any,
    keep,
    mask_in,
    observe,
    read_action,
    reward_of,
    write_mask,
)


def step(root: Any, layout: Any) -> None:
    (role,), actions = layout.roles, pure(int, "(int64_t)PC_ROW(t)->action")
    result = root.env.step(read_action(role.action, actions, layout.action_dtype))
    assume(type(result) is tuple and len(result) == 5, "step does not return five values")
    observation, reward, terminated, truncated, info = result
    c(None, "PC_ROW(t)->reward = {0}", reward_of(reward))
    terminal, truncation = flag_of(terminated), flag_of(truncated)
    c(None, "PC_ROW(t)->terminal = {0}, PC_ROW(t)->truncation = {1}", terminal, truncation)
    ended = terminal | truncation
    row = pure(int, "(int64_t)({0} ? PC_ROW(t)->final_observation : PC_ROW(t)->observation)", ended)
    observe(role.observation, row, observation)
    _mask(root, role, observation, info, not ended)
    if has_any(info) and (ended or pure(bool, "PC_ROW(t)->wants_info")):
        keep(pure(int, "(int64_t)&PC_ROW(t)->infos"), info, ended)
    if ended:
        _restart(root, role)


def _restart(root: Any, role: Any) -> None:
    if root.meter is not None:
        c(None, "PC_ROW(t)->unscaled_return = {0}, PC_ROW(t)->is_scaled = true", root.meter.total)
    result = root.env.reset()
    assume(type(result) is tuple and len(result) == 2, "reset does not return two values")
    observation, info = result
    assume(isinstance(info, dict), "reset does not return an info")
    observe(role.observation, pure(int, "(int64_t)PC_ROW(t)->observation"), observation)
    _mask(root, role, observation, info, True)
    if root.meter is not None:
        root.meter.total = 0.0
    root.start = False
    if has_any(info):
        root.start = info
        keep(pure(int, "(int64_t)&PC_ROW(t)->infos"), info, False)


def _mask(root: Any, role: Any, observation: Any, info: Any, may_ask: Any) -> None:
    given = mask_in(role, info)
    if role.any_action and root.mask_method is not None and may_ask and given is None:
        given = root.mask_method()
    write_mask(role, pure(int, "(int64_t)PC_ROW(t)->action_mask"), observation, given)
