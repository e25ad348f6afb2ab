"""A trained policy, acting on raw observations."""

import math
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple, NoReturn, overload

import numpy as np
from numpy.typing import ArrayLike

from puffer.config.settings import PolicyConfig
from puffer.core.action_form import ActionForm
from puffer.errors import InvalidType, InvalidValue, UserError, checked_int, suggestion
from puffer.policy.distribution import choose_actions, log_probs
from puffer.policy.model import Model
from puffer.policy.nested import flat_rows, is_nested, mask_field
from puffer.policy.stacking import on_single_frames


class Team(NamedTuple):
    """The agents that a policy is for, if others have policies of their own."""

    name: str
    patterns: tuple[str, ...]


class Policy:
    """Chooses actions for a batch of observations.

    Get one from `puffer.load` or `puffer.train`; the constructor is private.
    """

    def __init__(self, model: Model, config: PolicyConfig, team: Team | None = None) -> None:
        self._model, self._config, self._team = on_single_frames(model), config, team
        self._rng = np.random.default_rng()

    def seed(self, seed: int) -> None:
        """Make the actions that `act` samples repeatable."""
        self._rng = np.random.default_rng(checked_int("seed", seed, 0))

    def initial_state(self, n: int) -> np.ndarray:
        """The hidden state of `n` agents, for `act`. An MLP's is empty."""
        return self._model.initial_state(checked_int("n", n, 0))

    @overload
    def act(
        self,
        obs: ArrayLike,
        *,
        action_masks: Any = ...,
        state: np.ndarray | None = ...,
        starts: Any = ...,
        deterministic: bool = ...,
    ) -> np.ndarray: ...

    @overload
    def act(
        self,
        obs: Mapping[Any, Any],
        *,
        action_masks: Any = ...,
        state: np.ndarray | None = ...,
        starts: Any = ...,
        deterministic: bool = ...,
    ) -> Any: ...

    @overload
    def act(
        self,
        obs: Any,
        *,
        action_masks: Any = ...,
        state: np.ndarray | None = ...,
        starts: Any = ...,
        deterministic: bool = ...,
        nested: bool,
    ) -> Any: ...

    def act(
        self,
        obs: Any,
        *,
        action_masks: Any = None,
        state: np.ndarray | None = None,
        starts: Any = None,
        deterministic: bool = False,
        nested: bool = False,
    ) -> Any:
        """An action for each of a batch of raw observations.

        `obs` is flat rows, or a batch in the env's own form, such as a dict of arrays. The actions
        are in the same form.

        Args:
            action_masks: Which actions are legal. A policy trained with them needs them, unless
                they are part of a nested `obs`.
            state: From `initial_state`; a recurrent policy needs it, and updates it in place.
            starts: For each row, whether an episode starts there, which clears its hidden state.
            deterministic: Take the greedy action instead of sampling one.
            nested: Answer in the env's own form even for flat rows, as those of a Box are.
        """
        outputs, legal, after = self._forward("action", obs, action_masks, state, starts)
        if state is not None and after.size:
            state[...] = after
        rng, spaces = None if deterministic else self._rng, self._model.spaces
        actions = choose_actions(self._model, outputs, legal, rng)
        if spaces.action_form and (nested or is_nested(obs, spaces)):
            columns = actions.reshape(len(actions), math.prod(spaces.action_shape))
            return ActionForm.parse(spaces.action_form).own(columns)
        return actions

    def value(
        self, obs: Any, *, action_masks: Any = None, state: Any = None, starts: Any = None
    ) -> np.ndarray:
        """The discounted return that the policy expects from each row, in the env's own rewards.

        The arguments are as for `act`, but `state` is left as it is.
        """
        model = self._model
        if model.net.is_squashed:
            raise InvalidValue(
                "a policy from sac, td3 or ddpg is only the actor, so it has no values"
            )
        head = "action" if model.net.distribution == "greedy" else "value"
        outputs, legal, _ = self._forward(head, obs, action_masks, state, starts)
        if head == "action" and legal is not None:
            outputs = np.where(legal | ~legal.any(axis=1, keepdims=True), outputs, -np.inf)
        return outputs.max(axis=1) / np.float32(model.reward_scale)

    def log_prob(
        self,
        obs: Any,
        actions: Any,
        *,
        action_masks: Any = None,
        state: Any = None,
        starts: Any = None,
        nested: bool = False,
    ) -> np.ndarray:
        """For each row, the log-probability that `act` samples its action; -inf if it is illegal.

        A continuous part counts by its density in the env's units, as if it were never clipped.
        The arguments are as for `act`, but `state` is left as it is.
        """
        outputs, legal, _ = self._forward("action", obs, action_masks, state, starts)
        is_own = nested or is_nested(obs, self._model.spaces)
        columns = self._checked_actions(actions, len(outputs), is_own)
        return log_probs(self._model, outputs, legal, columns)

    def _forward(
        self, head: str, obs: Any, action_masks: Any, state: Any, starts: Any
    ) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
        """A head's outputs, the action masks, and the next state."""
        spaces = self._model.spaces
        if is_nested(obs, spaces):
            if action_masks is None and (field := mask_field(spaces)):
                action_masks = obs.get(field.name)
            obs = flat_rows(obs, spaces, self._config.drop or ())
        rows = self._checked_rows(obs)
        is_needless = head == "value" and action_masks is None
        legal = None if is_needless else self._checked_masks(action_masks, len(rows))
        before = self._checked_state(state, starts, len(rows))
        outputs, after = self._model.forward(rows, before, (head,))
        return outputs[head], legal, after

    def _checked_actions(self, actions: Any, count: int, is_own: bool) -> np.ndarray:
        spaces, shape = self._model.spaces, (count, *self._model.spaces.action_shape)
        columns = np.zeros((count, math.prod(spaces.action_shape)))
        try:
            if is_own and spaces.action_form:
                ActionForm.parse(spaces.action_form).fill(actions, columns)
            elif np.shape(actions) != shape:
                raise InvalidValue(f"actions must have shape {shape}, not {np.shape(actions)}")
            else:
                columns[:] = np.reshape(actions, columns.shape)
        except UserError:
            raise
        except (LookupError, TypeError, ValueError) as error:
            raise InvalidValue(f"actions must be as `act` gives them ({error!r})") from None
        indices = columns[:, : len(spaces.choices)]
        is_known = (indices >= 0) & (indices < spaces.choices) & (indices % 1 == 0)
        if len(bad := np.flatnonzero(~is_known.all(axis=1) | ~np.isfinite(columns).all(axis=1))):
            raise InvalidValue(f"the action in row {bad[0]} is not one of the env's")
        return columns

    def _checked_rows(self, obs: Any) -> np.ndarray:
        rows, spaces = np.asarray(obs), self._model.spaces
        if rows.dtype.kind not in "biuf":
            raise InvalidType(f"act needs a batch of flat observations, not {type(obs).__name__}")
        if rows.ndim == 0 or rows.shape[1:] != spaces.observation_shape:
            wanted = ", ".join(["n", *map(str, spaces.observation_shape)])
            hint = "; for one observation, pass obs[None]" * (
                rows.shape == spaces.observation_shape
            )
            raise InvalidValue(
                f"act needs observations of shape ({wanted}), not {rows.shape}{hint}"
            )
        if not spaces.is_numeric and not np.array_equal(
            rows, rows.astype(spaces.observation_dtype), equal_nan=True
        ):
            raise InvalidValue(f"these observations must fit {spaces.observation_dtype} exactly")
        return rows

    def _checked_masks(self, action_masks: Any, count: int) -> np.ndarray | None:
        if action_masks is None:
            if self._model.spaces.masks_from_method:
                warnings.warn(
                    "this policy was trained with the env's action_masks(), so without them it may "
                    "choose an illegal action; pass action_masks",
                    stacklevel=4,
                )
            elif self._model.spaces.has_action_masks:
                raise InvalidValue("this policy was trained with action masks; pass action_masks")
            return None
        legal, shape = np.asarray(action_masks, bool), (count, sum(self._model.spaces.choices))
        if legal.shape != shape:
            raise InvalidValue(f"action_masks must have shape {shape}, not {legal.shape}")
        return legal

    def _checked_state(self, state: Any, starts: Any, count: int) -> np.ndarray:
        """A copy of the state, cleared where episodes start."""
        fresh = self._model.initial_state(count)
        if 0 in fresh.shape[1:]:
            return fresh
        if not isinstance(state, np.ndarray) or state.dtype != fresh.dtype:
            reason = "stacks frames" if self._config.frame_stack > 1 else "is recurrent"
            raise InvalidValue(f"this policy {reason}; pass state=policy.initial_state(n)")
        if state.shape != fresh.shape:
            raise InvalidValue(f"state must have shape {fresh.shape}, not {state.shape}")
        going_on = np.ones(count, bool) if starts is None else ~np.asarray(starts, bool)
        if going_on.shape != (count,):
            raise InvalidValue(f"starts must have shape ({count},), not {going_on.shape}")
        fresh[going_on] = state[going_on]
        return fresh


class TeamPolicies(Policy):
    """The policies of a run's teams. They can be evaluated together, but act only one by one."""

    def __init__(self, policies: Mapping[str, Policy]) -> None:
        self._policies, self._config = dict(policies), config_of(next(iter(policies.values())))
        self._team = None

    @property
    def _model(self) -> NoReturn:  # type: ignore[override]
        raise InvalidValue(
            f"this run has a policy for each of {', '.join(self._policies)}; choose one with "
            "team=NAME or --team NAME, or take run.teams[NAME].policy"
        )


def teams_of(policy: Policy) -> dict[Team, Policy]:
    """Empty for a policy that plays every agent."""
    each = policy._policies.values() if isinstance(policy, TeamPolicies) else [policy]  # noqa: SLF001
    return {one._team: one for one in each if one._team}  # noqa: SLF001


def of_team(policy: Policy, name: str | None) -> Policy:
    teams = {team.name: own for team, own in teams_of(policy).items()}
    if name is not None and name not in teams:
        hint = suggestion(str(name), teams) if teams else "one policy plays every agent"
        raise InvalidValue(f"this run has no team {name!r}; {hint}")
    return policy if name is None else teams[name]


def model_of(policy: Policy) -> Model:
    """What is behind the facade. It reads the env's own rows, and stacks any frames itself."""
    return policy._model  # noqa: SLF001


def config_of(policy: Policy) -> PolicyConfig:
    """The settings that the policy was trained with."""
    return policy._config  # noqa: SLF001
