"""Gives a team the rows of its own spaces, without the padding that other agents' call for."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from puffer.core.batch import Spec
from puffer.core.team_layout import TeamLayout


class OwnSpaces(TeamLayout):
    """`everyone` and `team` are `Structure`s, of all the agents and of those in `slots`."""

    def __init__(self, joint: Spec, slots: list[int], everyone: Any, team: Any) -> None:
        super().__init__(joint, slots)
        self._everyone, self._team = everyone, team
        has_masks = joint.has_action_masks and bool(team.actions.choices)
        self.spec = replace(team.spec, has_action_masks=has_masks, optional_masks=False)
        is_declared = team.mask_in_method or team.options.action_masks or team.actions.is_padded
        is_declared = is_declared or any(role.mask_in_observation for role in team.roles)
        self.has_padding_masks = everyone.actions.is_padded and not is_declared
        starts, choices = everyone.actions.mask_starts, team.actions.choices
        self._legal = [
            start + k for start, n in zip(starts, choices, strict=False) for k in range(n)
        ]
        floats = len(joint.choices) + np.arange(team.actions.width - len(choices))
        self._columns = [*range(len(choices)), *floats]

    def observations(self, joint: np.ndarray) -> np.ndarray:
        ours, theirs = self._team.observations, self._everyone.observations
        rows = np.zeros((len(joint), *ours.space.shape), ours.space.dtype)
        for path, field in ours.fields.items():
            padded, shape = theirs.view(joint, path), field.box.shape
            if padded.ndim == 1 + len(shape):
                values = padded[(slice(None), *map(slice, shape))]
            else:
                values = padded[:, : math.prod(shape)].reshape(len(joint), *shape)
            ours.view(rows, path)[...] = values
        return rows

    def action_masks(self, joint: np.ndarray) -> np.ndarray:
        return joint[:, self._legal]

    def actions(self, own: np.ndarray) -> np.ndarray:
        layout = self._everyone.actions
        rows = np.zeros((len(own), layout.width))
        rows[:, self._columns] = own.reshape(len(own), len(self._columns))
        return rows.reshape(len(own), *layout.space.shape or ())
