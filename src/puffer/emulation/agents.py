"""Steppers for PettingZoo envs. An agent holds a slot, and each of its lives is one episode."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from puffer.core.batch import Batch
from puffer.core.engine import Infos
from puffer.core.optional_masks import KEY
from puffer.core.values import BadData, SlotInfos, brief
from puffer.emulation import masks, old_gym
from puffer.emulation._loop import (
    Stepper,
    as_flag,
    as_reward,
    own_info,
    reset_arguments,
    snapshot,
    unpack,
)
from puffer.emulation._rows import Codec
from puffer.emulation.describe import agent_spaces
from puffer.emulation.players import in_order
from puffer.emulation.structure import AgentSpaces, Structure
from puffer.emulation.tree import Analyser


class Lives:
    """What a stepper knows of its env's agents between steps. A compiled step keeps it too."""

    def __init__(self, slots: dict[Any, int], mask_method: Callable[..., Any] | None) -> None:
        self.slots = slots  # by agent; it is empty if the population is open-ended
        self.mask_method = mask_method
        self.asks_by_agent = mask_method is not None and not masks.takes(mask_method, 0)
        self.alive: dict[Any, int] = {}
        self.listed_dead: list[Any] = []  # some envs go on listing an agent after its flag
        self.mover = 0  # in a turn-based env


class AgentsStepper(Stepper):
    """Keeps track of who is alive in which slot, for either of PettingZoo's APIs."""

    _terminations: Mapping[Any, Any]  # the env's latest
    _truncations: Mapping[Any, Any]

    def __init__(
        self,
        env: Any,
        batch: Batch,
        structure: Structure,
        codecs: list[Codec],
        mask_method: Callable[..., Any] | None,
    ) -> None:
        super().__init__(env, batch)
        self._guard = masks.MethodGuard(is_trusted=bool(structure.options.action_masks))
        self._structure = structure
        self._role_codecs = codecs
        self._codecs = [codecs[role] for role in structure.slot_roles]  # by slot
        self._own_slots = {name: slot for slot, name in enumerate(structure.agent_names or ())}
        self.lives = Lives(self._own_slots, mask_method)
        self._owed: dict[int, float] = {}  # rewards that could not go in a row on their own step
        self._last_role: tuple[Any, Any, Codec] = (None, None, codecs[0])

    def _empty(self) -> None:
        self.lives.alive.clear()
        self._owed.clear()
        for slot, codec in enumerate(self._codecs):
            self.blank(codec, slot)

    def _admit(self, agents: list[Any], current: SlotInfos, finals: SlotInfos) -> None:
        """Open a life for each of `agents`."""
        if not agents:
            return
        # A slot that was vacated on this step is taken last: its row still speaks of the death.
        free = sorted(
            set(range(len(self._codecs))) - set(self.lives.alive.values()),
            key=lambda slot: (slot in finals, slot),
            reverse=True,
        )
        for agent in agents:
            if self._own_slots:
                if agent not in self._own_slots:
                    raise BadData(
                        f"agent {agent!r}, which is not in its possible_agents; "
                        "pass max_agents if its population is open-ended"
                    )
                slot = self._own_slots[agent]
            elif free:
                slot = free.pop()
                self._codecs[slot] = self._codec_of(agent)
                current[slot] = {"agent": agent}
            else:
                raise BadData(
                    f"agent {agent!r} with {len(self.lives.alive)} already alive; "
                    f"pass a max_agents above {len(self._codecs)}"
                )
            self.lives.alive[agent] = slot
            self.open_life(slot)

    def _codec_of(self, agent: Any) -> Codec:
        if agent in self._own_slots:
            return self._codecs[self._own_slots[agent]]
        observation, action = agent_spaces(self.env, agent)
        if observation is not self._last_role[0] or action is not self._last_role[1]:
            options, roles = self._structure.options, self._structure.roles
            role = AgentSpaces.of(
                observation, action, Analyser(options.drop, options.encoders), options
            )
            if role not in roles:
                raise BadData(
                    f"agent {agent!r}, with observations {observation} and actions {action}, "
                    "unlike any agent that it starts with or lists in possible_agents"
                )
            self._last_role = observation, action, self._role_codecs[roles.index(role)]
        return self._last_role[2]

    def _show(self, agent: Any, observation: Any, info: Any) -> None:
        slot = self.lives.alive[agent]
        try:
            self.observe(self._codecs[slot], slot, observation, info)
        except BadData as error:
            raise BadData(f"{error} (agent {agent!r})") from None

    def _method_masks(self, movers: Iterable[Any]) -> Mapping[Any, Any]:
        """What the env's `action_masks` method gives, by agent."""
        given = self._guard.ask(self._call_mask_method, self._require_fit, movers)
        if self._guard.has_given_up:
            self.lives.mask_method = None
        return given or {}

    def _call_mask_method(self, movers: Iterable[Any]) -> Mapping[Any, Any]:
        assert self.lives.mask_method is not None
        if self.lives.asks_by_agent:
            return {agent: self.lives.mask_method(agent) for agent in movers}
        given = self.lives.mask_method()
        if given is None or (isinstance(given, Mapping) and given.keys() & self.lives.alive.keys()):
            return given or {}
        return self._assign_masks(given)

    def _require_fit(self, legal: Mapping[Any, Any]) -> None:
        for agent, slot in self.lives.alive.items():
            role = self._structure.roles[self._role_codecs.index(self._codecs[slot])]
            masks.require_fit(role.actions, legal.get(agent))

    def _assign_masks(self, given: Any) -> Mapping[Any, Any]:
        """Masks by agent, from a result that names no agent."""
        raise NotImplementedError

    def _give_turn(
        self, agent: Any, observation: Any, info: Any, mask: Any, current: SlotInfos
    ) -> None:
        """`mask` counts if the info has none."""
        slot, info = self.lives.alive[agent], own_info(info)
        has_own = mask is None or info.get(KEY) is not None
        self._show(agent, observation, info if has_own else {KEY: mask})
        self.batch.masks[slot] = True
        if info:
            current[slot] = current.get(slot, {}) | info

    def _pay_living(self, rewards: Any) -> dict[Any, Any]:
        """Pay the agents whose lives are open, and return the rewards of the others."""
        unpaid = dict(_by_agent(rewards, "rewards"))
        for agent, slot in self.lives.alive.items():
            self.pay(slot, as_reward(unpaid.pop(agent, 0.0)) + self._owed.pop(slot, 0.0))
        return unpaid

    def _retire(self, agent: Any, finals: SlotInfos) -> None:
        """Close a life. One that ends with no flag at all counts as terminated."""
        terminated, truncated = self._flags(agent)
        slot = self.lives.alive[agent]
        observation, info = self._last_look(agent)
        finals[slot] = own_info(info)
        if observation is not None:
            self._show(agent, observation, finals[slot])
        self.close_life(slot, terminated or not truncated, truncated)
        self.blank(self._codecs[slot], slot)
        del self.lives.alive[agent]

    def _turn_over(self, unpaid: dict[Any, Any], current: SlotInfos, finals: SlotInfos) -> None:
        """Close the lives that have ended, open those that begin, and pay what is left."""
        going_on = {agent: None for agent in self.env.agents if not any(self._flags(agent))}
        for agent in [agent for agent in self.lives.alive if agent not in going_on]:
            self._retire(agent, finals)
        newcomers = [
            one for one in going_on if one not in self.lives.alive and self._can_start(one)
        ]
        self._admit(newcomers, current, finals)
        for agent, reward in unpaid.items():
            if amount := as_reward(reward):
                self._pay_outsider(agent, amount, finals)

    def _flags(self, agent: Any) -> tuple[bool, bool]:
        terminated = as_flag(self._terminations.get(agent), "terminated")
        return terminated, as_flag(self._truncations.get(agent), "truncated")

    def _pay_outsider(self, agent: Any, reward: float, finals: SlotInfos) -> None:
        """Pay an agent that did not take part in this step: a newborn, or one that is dead."""
        slot = self.lives.alive.get(agent, self._own_slots.get(agent))
        if slot is None:
            warnings.warn(
                "a reward was left out: its agent is not alive, and has no slot", stacklevel=2
            )
        elif slot in finals and agent in self.lives.alive:
            self._owed[slot] = reward
        else:
            self.pay(slot, reward)

    def _last_look(self, agent: Any) -> tuple[Any, Any]:
        """A dying agent's observation and info, each None if there is none."""
        raise NotImplementedError

    def _can_start(self, agent: Any) -> bool:
        return True


class ParallelStepper(AgentsStepper):
    def begin(self, seed: int | None, options: dict[str, Any] | None) -> SlotInfos:
        result = old_gym.reset(self.env, reset_arguments(seed, options))
        self._read(*unpack(result, 2, "reset"))
        self._empty()
        self.lives.listed_dead.clear()
        current: SlotInfos = {}
        self._admit(list(dict.fromkeys(self.env.agents)), current, {})
        if not self.lives.alive:
            raise BadData("no agents from reset")
        return self._show_all(current)

    def advance(self, infos: Infos) -> None:
        actions = {}
        for agent in self.env.agents:
            slot = self.lives.alive.get(agent)
            if slot is None:
                actions[agent] = self.idle_action(self._codec_of(agent))
            else:
                actions[agent] = self.action(self._codecs[slot], slot)
        result = unpack(self.env.step(actions), 5, "step")
        observations, rewards, terminations, truncations, own_infos = result
        self._read(observations, own_infos)
        self._terminations = _by_agent(terminations, "terminations")
        self._truncations = _by_agent(truncations, "truncations")
        self.clear()
        current: SlotInfos = {}
        finals: SlotInfos = {}
        self._turn_over(self._pay_living(rewards), current, finals)
        self.lives.listed_dead[:] = [one for one in self.env.agents if one not in self.lives.alive]
        self._show_all(current)
        if self.lives.alive:
            self.report(current, finals, infos)
            return
        for slot, info in current.items():
            finals.setdefault(slot, {}).update(info)
        self.restart(finals, infos)

    def _read(self, observations: Any, infos: Any) -> None:
        self._observations = _by_agent(observations, "observations")
        self._infos = dict(_by_agent({} if infos is None else infos, "infos"))

    def _show_all(self, current: SlotInfos) -> SlotInfos:
        legal = (
            self._method_masks(self.lives.alive)
            if self.lives.mask_method and self.lives.alive
            else {}
        )
        for agent in self.lives.alive:
            if agent not in self._observations:
                raise BadData(f"no observation for agent {agent!r}, which is alive")
            info = self._infos.pop(agent, None)
            self._give_turn(agent, self._observations[agent], info, legal.get(agent), current)
        for key, value in self._infos.items():
            if key in self._own_slots:
                current.setdefault(self._own_slots[key], {}).update(own_info(value))
            elif not isinstance(value, dict) or value:  # about the whole env, such as "common"
                current.setdefault(0, {})[key] = snapshot(value)
        return current

    def _assign_masks(self, given: Any) -> Mapping[Any, Any]:
        return in_order(given, list(self._own_slots or self.env.agents), "action_masks()")

    def _last_look(self, agent: Any) -> tuple[Any, Any]:
        return self._observations.get(agent), self._infos.pop(agent, None)

    def _can_start(self, agent: Any) -> bool:
        return agent in self._observations or agent not in self.lives.listed_dead


class TurnStepper(AgentsStepper):
    """For the AEC API: a step is one agent's move, and only that agent's row is unmasked."""

    def begin(self, seed: int | None, options: dict[str, Any] | None) -> SlotInfos:
        old_gym.reset(self.env, reset_arguments(seed, options))
        self._empty()
        current: SlotInfos = {}
        self._find_mover({}, current, {})
        if not self.lives.alive:
            raise BadData("no agents from reset")
        return current

    def advance(self, infos: Infos) -> None:
        slot = self.lives.mover
        self.env.step(self.action(self._codecs[slot], slot))
        self.clear()
        self.batch.masks[slot] = False
        current: SlotInfos = {}
        finals: SlotInfos = {}
        self._find_mover(self.env.rewards, current, finals)
        if self.lives.alive:
            self.report(current, finals, infos)
        else:
            self.restart(finals, infos)

    def _find_mover(self, rewards: Any, current: SlotInfos, finals: SlotInfos) -> None:
        """Take in a move's results, and give the dead the empty turns that remove them."""
        env, unpaid = self.env, self._pay_living(rewards)
        for _ in range(2 * len(env.agents) + 1):  # bounded, for an env that never removes them
            self._terminations, self._truncations = env.terminations, env.truncations
            if not env.agents or not any(self._flags(env.agent_selection)):
                break
            if env.agent_selection in self.lives.alive:
                self._retire(env.agent_selection, finals)
            env.step(None)
        self._turn_over(unpaid, current, finals)
        if not self.lives.alive:
            return
        agent = env.agent_selection
        if agent not in self.lives.alive:
            raise BadData(f"turn after turn to agent {agent!r}, which is not alive")
        self.lives.mover = self.lives.alive[agent]
        mask = self._method_masks([agent]).get(agent) if self.lives.mask_method else None
        self._give_turn(agent, env.observe(agent), env.infos.get(agent), mask, current)

    def _assign_masks(self, given: Any) -> Mapping[Any, Any]:
        return {self.env.agent_selection: given}

    def _last_look(self, agent: Any) -> tuple[Any, Any]:
        env = self.env
        return env.observe(agent) if agent in env.agents else None, env.infos.get(agent)


def _by_agent(value: Any, label: str) -> Mapping[Any, Any]:
    if not isinstance(value, Mapping):
        raise BadData(f"{label} = {brief(value)}, but it must be a dict with a key for each agent")
    return value
