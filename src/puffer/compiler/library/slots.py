"""The rows of an env of several agents, as emulation's Stepper keeps them.

After a trap Python writes all the same rows again, so only what it would read must be undone.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from puffer.compiler.front.registry import unsplit
from puffer.compiler.library import rows
from puffer.compiler.library.intrinsics import c, need, pure, unrolled, upto


def _role_of(layout: Any, slot: Any) -> Iterator[Any]:
    """It yields once, so that the loop's body is compiled for each kind of agent."""
    own = pure(int, "PC_TEXT({0})->data[{1}]", layout.slot_roles, slot)
    for k in unrolled(len(layout.roles)):
        if len(layout.roles) == 1 or own == k:
            yield layout.roles[k]


def _row(name: Any, slot: Any, size: Any) -> Any:
    return pure(int, "(int64_t)PC_ROW(t)->" + name + " + {0} * {1}", slot, size)


def action(root: Any, layout: Any, slot: Any, is_alive: Any = True) -> Any:
    """A dead agent's is that of a row of zeros."""
    if is_alive:
        root.totals[len(layout.slot_roles) + slot] += 1
        row = _row("action", slot, layout.action_bytes)
    else:
        row = c(int, "(int64_t)pc_at(pc_new_empty_cells(t, {0}))", 1 + layout.action_bytes // 16)
    for role in _role_of(layout, slot):
        return rows.read_action(role.action, row, layout.action_dtype)
    return need(False, "the slot has no kind of agent")


@unsplit
def show(layout: Any, slot: Any, observation: Any, info: Any, mask: Any) -> None:
    """`mask` counts if the info has none."""
    for role in _role_of(layout, slot):
        row = _row("observation", slot, layout.observation_bytes)
        rows.observe(role.observation, row, observation)
        given = rows.mask_in(role, info)
        row = _row("action_mask", slot, len(role.any_action))
        rows.write_mask(role, row, observation, mask if given is None else given)


def set_turn(slot: Any, has_turn: Any) -> None:
    c(None, "PC_SLOTS(t)->masks[{0}] = {1}", slot, has_turn)


def blank(layout: Any, slot: Any) -> None:
    size = layout.observation_bytes
    c(None, "pc_zero({0}, {1})", _row("observation", slot, size), size)
    set_turn(slot, False)
    for role in _role_of(layout, slot):
        rows.allow_any_action(role, _row("action_mask", slot, len(role.any_action)))


def clear(layout: Any) -> None:
    for slot in upto(len(layout.slot_roles)):
        c(None, "PC_SLOTS(t)->rewards[{0}] = 0", slot)
        c(None, "PC_SLOTS(t)->terminals[{0}] = PC_SLOTS(t)->truncations[{0}] = 0", slot)
    set_env_reset(False)


def set_env_reset(has_reset: Any) -> None:
    c(None, "*PC_SLOTS(t)->env_reset = {0}", has_reset)


def pay(root: Any, slot: Any, reward: Any) -> None:
    c(None, "PC_SLOTS(t)->rewards[{0}] += (float){1}", slot, reward)
    if reward:  # a return is never -0.0
        root.totals[slot] += reward


def open_life(root: Any, layout: Any, slot: Any) -> None:
    root.totals[slot] = root.totals[len(layout.slot_roles) + slot] = 0.0


def hold_observation(root: Any, layout: Any, slot: Any) -> None:
    """For one that is still the last step's, and is about to be the final one."""
    size = layout.observation_bytes
    c(None, "pc_will_write(t, {0}, (char *){1}, {2})", root, _row("observation", slot, size), size)


def close_life(root: Any, layout: Any, slot: Any, terminated: Any, truncated: Any) -> None:
    size, length = layout.observation_bytes, root.totals[len(layout.slot_roles) + slot]
    final, present = _row("final_observation", slot, size), _row("observation", slot, size)
    c(None, "pc_copy({0}, {1}, {2})", final, present, size)
    c(None, "PC_SLOTS(t)->terminals[{0}] = {1}", slot, terminated)
    c(None, "PC_SLOTS(t)->truncations[{0}] = {1}", slot, truncated)
    c(None, "PC_SLOTS(t)->episode_returns[{0}] = {1}", slot, np.float32(root.totals[slot]))
    c(None, "PC_SLOTS(t)->episode_lengths[{0}] = {1}", slot, length)
    open_life(root, layout, slot)


def has_ended(slot: Any) -> Any:
    """Whether a life was closed in the slot on this step."""
    return c(bool, "PC_SLOTS(t)->terminals[{0}] | PC_SLOTS(t)->truncations[{0}]", slot)


@unsplit
def report(slot: Any, info: Any, is_final: Any, start: Any) -> None:
    """`start` gathers the infos of a restart, or is False."""
    if rows.has_any(info):
        if start is not False:
            start[slot] = info
        if is_final or pure(bool, "PC_ROW(t)->wants_info"):
            rows.keep(pure(int, "(int64_t)(PC_SLOTS(t)->infos + {0})", slot), info, is_final)
