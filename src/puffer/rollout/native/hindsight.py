"""Hindsight replay (Andrychowicz et al., 2017): has the env work out rewards for other goals."""

import numpy as np

from puffer.config.off_policy import OffPolicyConfig
from puffer.core.batch import Field
from puffer.core.engine import Engine
from puffer.errors import EnvError, InvalidValue
from puffer.native._binding import GOALS_CHOSEN, GOALS_READY
from puffer.policy.net_spec import Tensors
from puffer.policy.spaces import PolicySpaces
from puffer.policy.stacking import StackedSpaces

OTHER_GOALS = 4  # for each transition, as in the paper


class Hindsight:
    """The buffer chooses the goals as each episode ends, and this rewards them afterwards."""

    def __init__(self, engine: Engine, spaces: PolicySpaces, train: OffPolicyConfig) -> None:
        for name, is_given in [
            ("train.n_steps", train.n_steps > 1),
            ("policy.frame_stack", isinstance(spaces, StackedSpaces)),
            ("vec.batch_size", engine.batch_size < engine.num_envs),
        ]:
            if is_given:
                raise InvalidValue(f"train.her does not go with {name}; leave one of them out")
        self._engine, self._achieved, desired = engine, *_goals(spaces, engine.name)
        size = desired.size * np.dtype(desired.dtype).itemsize
        self.layout = OTHER_GOALS, self._achieved.offset, desired.offset, size
        self._columns = slice(self._achieved.offset, self._achieved.offset + size)

    def require_method(self) -> None:
        """Try `compute_reward`, once the envs await actions."""
        observations = self._engine.batch.observations
        first = observations.reshape(len(observations), -1)[[0, 0, 0]].view(np.uint8)
        try:
            self._engine.get_attr("compute_reward", [0])
        except (AttributeError, EnvError):
            raise InvalidValue(f"{_NEEDS}, but {self._engine.name} has no such method") from None
        self._rewards(first[:, self._columns], first[:, self._columns])

    def reward_new_goals(self, entries: Tensors, kept: int) -> None:
        slots = np.flatnonzero(entries["goal_states"][:kept] == GOALS_CHOSEN)
        if not len(slots):
            return
        goals, capacity = entries["frames"][:, self._columns], len(entries["frames"])
        achieved = goals[np.repeat((slots + entries["next"][slots]) % capacity, OTHER_GOALS)]
        desired = goals[(slots[:, None] + entries["goals"][slots]).ravel() % capacity]
        entries["goal_rewards"][slots] = self._rewards(achieved, desired).reshape(-1, OTHER_GOALS)
        entries["goal_states"][slots] = GOALS_READY

    def _rewards(self, *goals: np.ndarray) -> np.ndarray:
        """`goals` are the bytes of the achieved and of the desired ones."""
        field, count = self._achieved, len(goals[0])
        typed = [one.copy().view(field.dtype).reshape(count, *field.shape) for one in goals]
        infos = np.array([{} for _ in range(count)])
        rewards = np.asarray(self._engine.call("compute_reward", (*typed, infos), {}, [0])[0])
        where = f"{self._engine.name}'s compute_reward"
        if rewards.size != count or rewards.dtype.kind not in "biuf":
            raise InvalidValue(
                f"{where} must take batches of goals and give a number for each, but for {count} "
                f"it gave {rewards.dtype} of shape {rewards.shape}"
            )
        if not np.isfinite(rewards).all():
            raise EnvError(f"{where} returned a NaN or infinite reward")
        return rewards


_NEEDS = (
    "train.her needs an env with a Dict observation of `observation`, `achieved_goal` and "
    "`desired_goal`, and a method `compute_reward`"
)


def _goals(spaces: PolicySpaces, env: str) -> tuple[Field, Field]:
    fields = {field.name: field for field in spaces.fields}
    if not {"achieved_goal", "desired_goal"} <= fields.keys():
        has = f"the fields {', '.join(fields)}" if "" not in fields else "one array"
        raise InvalidValue(f"{_NEEDS}, but {env} observes {has}")
    achieved, desired = fields["achieved_goal"], fields["desired_goal"]
    if (achieved.dtype, achieved.shape) != (desired.dtype, desired.shape):
        raise InvalidValue(
            f"train.her needs goals that are alike, but in {env} achieved_goal is {achieved.dtype} "
            f"{achieved.shape} and desired_goal is {desired.dtype} {desired.shape}"
        )
    return achieved, desired
