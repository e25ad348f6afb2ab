"""Where a team's rows lie among all the agents'."""

from dataclasses import replace

import numpy as np

from puffer.core.batch import Spec


class TeamLayout:
    """For agents that all have the same spaces. Emulation has a subclass for those that differ.

    Attributes:
        spec: The team's own. It has action masks if the joint one has.
        has_padding_masks: The joint masks may only be there to rule out other agents' actions.
    """

    has_padding_masks = False

    def __init__(self, joint: Spec, slots: list[int]) -> None:
        self.slots = slots
        self.spec = replace(joint, agents=len(slots), optional_masks=False)

    def observations(self, joint: np.ndarray) -> np.ndarray:
        """The team's own rows, from joint ones."""
        return joint

    def action_masks(self, joint: np.ndarray) -> np.ndarray:
        return joint

    def actions(self, own: np.ndarray) -> np.ndarray:
        """Joint rows, from the team's own."""
        return own
