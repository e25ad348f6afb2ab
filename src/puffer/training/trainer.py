"""The parts of a run that hold state: the wrapped engine, the algorithm and self-play's pool."""

import pkgutil
from dataclasses import replace

import numpy as np

from puffer.algorithms import ALGORITHMS
from puffer.algorithms.base import Algorithm, Iteration, Plan
from puffer.config.settings import PolicyConfig
from puffer.core.engine import Engine
from puffer.core.optional_masks import LateMasks, OptionalMasks
from puffer.core.seeding import env_seeds
from puffer.policy.net_spec import Tensors
from puffer.policy.origins import WIDE_DTYPES
from puffer.policy.policy import Policy
from puffer.policy.spaces import PolicySpaces
from puffer.policy.stacking import StackedSpaces, frame_of, stacked_spaces
from puffer.rollout.native.replay import Replay
from puffer.rollout.wrappers.clip_actions import ClipActions
from puffer.rollout.wrappers.frame_stack import FrameStack
from puffer.rollout.wrappers.opponents import Opponents
from puffer.training.self_play import OpponentPool, check_self_play
from puffer.util.ranks import Ranks
from puffer.util.text import note


def start_envs(engine: Engine, seed: int, ranks: Ranks) -> None:
    """Reset the envs. An env's seed follows from its index among those of all the ranks."""
    engine.async_reset(ranks.own(env_seeds(seed, engine.num_envs * ranks.size, engine.seed_bits)))
    if (masks := engine.optional_masks) and any(ranks.gather(masks.in_use)):
        masks.use()


class Trainer:
    """It takes over an engine just after `start_envs`.

    With `has_origins`, the plan's are those of a saved policy, and stay.
    """

    def __init__(
        self, plan: Plan, engine: Engine, has_origins: bool = False, may_restart: bool = True
    ) -> None:
        if plan.train.self_play:
            check_self_play(engine, plan.train)
        self._unwrapped, self._iterations = engine, 0
        self._starts: np.ndarray | None = None  # first observations, while origins may yet change
        is_wide = any(f.dtype in WIDE_DTYPES and not f.counts for f in plan.spaces.fields)
        if is_wide and plan.train.normalize_observations and not has_origins:
            starts = engine.batch.observations[engine.batch.masks]
            plan = _with_origins(plan, starts)
            # In asynchronous batches, some rows are always being written.
            if may_restart and engine.batch_size == engine.num_envs:
                self._starts = starts
        self._build(plan)

    @property
    def members(self) -> dict[str, "Trainer"]:
        """Those that hold a policy, by their teams' names."""
        return {"": self}

    @property
    def replay(self) -> Replay | None:
        return self.algorithm.replay

    def policy(self, config: PolicyConfig) -> Policy:
        return Policy(self.algorithm.model(), config)

    def close(self) -> None:
        """It does not close the engine."""

    def iterate(self, done: float) -> Iteration:
        """One iteration of the algorithm, and what follows it for the other parts."""
        try:
            iteration = self._iterate_unless_masks_come(done)
        except LateMasks as late:
            self._take_up_masks(late)
            iteration = self.algorithm.iterate(done)
        if self._take_up_origins():
            return self.iterate(done)
        self._iterations += 1
        if self.pool:
            self.pool.after_update()
        return iteration

    def state(self) -> Tensors:
        """Each part's tensors, under prefixes of its own."""
        return self.algorithm.state() | (self.pool.state() if self.pool else {})

    def load_state(self, state: Tensors, same_envs: bool) -> None:
        self.algorithm.load_state(state, same_envs)
        if self.pool:
            self.pool.load_state(state, same_envs)

    def _build(self, plan: Plan) -> None:
        train, engine, opponents = plan.train, self._unwrapped, None
        if ClipActions.is_needed(engine.batch.spec, plan.spaces):
            engine = ClipActions(engine)
        if isinstance(plan.spaces, StackedSpaces):
            engine = FrameStack(engine, plan.spaces.frames)
        if train.has_opponents:
            engine = opponents = Opponents(engine, train.random_share, train.past_share)
        self.plan, self.engine = plan, engine
        kind = pkgutil.resolve_name(ALGORITHMS[train.algo][plan.learner])
        self.algorithm: Algorithm = kind(plan, engine)
        self.pool = OpponentPool(opponents, train, self.algorithm.model) if opponents else None

    def _iterate_unless_masks_come(self, done: float) -> Iteration:
        """An algorithm that was built without action masks must not take a step without them."""
        masks = self._unwrapped.optional_masks
        if masks is None or self.plan.spaces.has_action_masks:
            return self.algorithm.iterate(done)
        if self.plan.ranks.size > 1:
            return self._iterate_in_step(masks, done)
        if masks.in_use:  # a callback has stepped or reset the envs
            raise LateMasks("the envs began to give action masks")
        masks.interrupts = True
        try:
            return self.algorithm.iterate(done)
        finally:
            masks.interrupts = False

    def _iterate_in_step(self, masks: OptionalMasks, done: float) -> Iteration:
        """Ranks cannot leave an iteration one by one, so they take up masks together after it."""
        if late := next(filter(None, self.plan.ranks.gather(masks.late)), None):
            masks.use()
            raise LateMasks(late)
        masks.waits = True
        try:
            return self.algorithm.iterate(done)
        finally:
            masks.waits = False

    def _take_up_masks(self, late: LateMasks) -> None:
        """Build the parts again, with what they have learned. The unfinished rollout is lost."""
        note(f"episodes restart, now with action masks, because {late}")
        model, state, engine = self.algorithm.model(), self.state(), self._unwrapped
        # Workers that play whole rollouts stop at different steps, which must leave no trace.
        seed = (self.plan.train.seed + (self._iterations + 1 << 40)) % 2**63
        start_envs(engine, seed, self.plan.ranks)
        frame = replace(frame_of(self.plan.spaces), has_action_masks=True)
        self._build(_with_frame(self.plan, frame))
        self.algorithm.load_model(model)
        self.load_state(state, same_envs=False)

    def _take_up_origins(self) -> bool:
        """Start afresh if the first rollout changes which fields need origins."""
        if self._starts is None:
            return False
        batch, starts, self._starts = self._unwrapped.batch, self._starts, None
        finals = batch.final_observations[batch.terminals | batch.truncations]
        rows = np.concatenate([starts, batch.observations[batch.masks], finals])
        plan = _with_origins(self.plan, rows)
        if plan.spaces == self.plan.spaces:
            return False
        self._unwrapped.async_reset(None)
        self._build(plan)
        return True


def _with_origins(plan: Plan, rows: np.ndarray) -> Plan:
    """With the origins that every rank's `rows` call for."""
    rows = np.concatenate(plan.ranks.gather(rows))
    return _with_frame(plan, frame_of(plan.spaces).with_origins_for(rows))


def _with_frame(plan: Plan, frame: PolicySpaces) -> Plan:
    frames = plan.spaces.frames if isinstance(plan.spaces, StackedSpaces) else 1
    return replace(plan, spaces=stacked_spaces(frame, frames))
