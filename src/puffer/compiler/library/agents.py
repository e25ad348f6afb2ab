"""One step of a PettingZoo env, as emulation's ParallelStepper and TurnStepper take it.

Each agent has a slot of its own. Whatever those would refuse or warn of is left to them.
"""

from typing import Any

import numpy as np

from puffer.compiler.front.registry import unsplit
from puffer.compiler.library import slots
from puffer.compiler.library.intrinsics import assume, need, upto
from puffer.compiler.library.rows import BAD, flag_of, has_any, reward_of


def parallel_step(root: Any, layout: Any) -> None:
    env, lives, actions = root.env, root.lives, {}
    for agent in env.agents:
        actions[agent] = slots.action(root, layout, lives.slots[agent], agent in lives.alive)
    result = env.step(actions)
    assume(type(result) is tuple and len(result) == 5, "step does not return five values")
    observations, rewards, terminations, truncations, infos = result
    observations, infos = _by_agent(observations), _by_agent({} if infos is None else infos)
    flags = _by_agent(terminations), _by_agent(truncations)
    slots.clear(layout)
    _turn_over(
        root,
        layout,
        flags,
        _pay_living(root, rewards),
        lambda agent: (observations.get(agent), infos.get(agent)),
        lambda agent: agent in observations or agent not in lives.listed_dead,
    )
    if lives.listed_dead:
        lives.listed_dead.clear()
    for agent in env.agents:
        if agent not in lives.alive:
            lives.listed_dead.append(agent)
    _show_all(root, layout, observations, infos, False)
    root.start = False
    if not lives.alive:
        _restart_parallel(root, layout)


def _restart_parallel(root: Any, layout: Any) -> None:
    result = root.env.reset()
    assume(type(result) is tuple and len(result) == 2, "reset does not return two values")
    observations, infos = result
    _empty(layout)
    root.lives.listed_dead.clear()
    for agent in root.env.agents:
        _admit(root, layout, agent)
    need(root.lives.alive, BAD)
    start: Any = {}
    root.start = start
    _show_all(
        root, layout, _by_agent(observations), _by_agent({} if infos is None else infos), start
    )


def _show_all(root: Any, layout: Any, observations: Any, infos: Any, start: Any) -> None:
    lives = root.lives
    legal = _method_masks(root, lives.alive, None) if lives.alive else None
    for agent, slot in lives.alive.items():
        need(agent in observations, BAD)
        mask = None if legal is None else legal.get(agent)
        _give_turn(layout, slot, observations[agent], infos.get(agent), mask, start)
    is_over, has_common = not lives.alive, False
    for key, value in infos.items():
        if isinstance(value, dict) and not value:
            continue
        if key not in lives.slots:
            has_common = True
        elif key not in lives.alive and not _has_retired(lives.slots[key], start):
            assume(lives.slots[key] or not has_common, "a dead agent's info after a common one")
            slots.report(lives.slots[key], value, is_over, start)
    if has_common:
        _report_common(lives, infos, is_over, start)


def _has_retired(slot: Any, start: Any) -> Any:
    return start is False and slots.has_ended(slot)


def _report_common(lives: Any, infos: Any, is_over: Any, start: Any) -> None:
    """What is about the whole env goes in the first slot's info."""
    merged: Any = {}
    for key, value in infos.items():
        if lives.slots.get(key) == 0 and has_any(value) and (is_over or not _has_retired(0, start)):
            merged.update(value)
    for key, value in infos.items():
        if key not in lives.slots and (not isinstance(value, dict) or value):
            merged[key] = value
    slots.report(0, merged, is_over, start)


def turn_step(root: Any, layout: Any) -> None:
    env, lives, mover = root.env, root.lives, root.lives.mover
    env.step(slots.action(root, layout, mover))
    slots.clear(layout)
    slots.set_turn(mover, False)
    unpaid = _pay_living(root, env.rewards)
    start: Any = False
    while True:  # a loop, so that the env's code is compiled once for a move and for a restart
        _pass_over_the_dead(root, layout, unpaid)
        if lives.alive:
            break
        need(start is False, BAD)
        env.reset()
        _empty(layout)
        unpaid, start = None, {}
    agent, root.start = env.agent_selection, start
    need(agent in lives.alive, BAD)
    lives.mover = slot = lives.alive[agent]
    legal = _method_masks(root, (agent,), agent)
    mask = None if legal is None else legal.get(agent)
    _give_turn(layout, slot, env.observe(agent), env.infos.get(agent), mask, start)


@unsplit
def _pass_over_the_dead(root: Any, layout: Any, unpaid: Any) -> None:
    env = root.env

    def last_look(agent: Any) -> Any:
        return env.observe(agent) if agent in env.agents else None, env.infos.get(agent)

    turns = 2 * len(env.agents) + 1
    while True:
        flags = _by_agent(env.terminations), _by_agent(env.truncations)
        if not env.agents or not _is_flagged(flags, env.agent_selection):
            break
        if env.agent_selection in root.lives.alive:
            _retire(root, layout, flags, env.agent_selection, last_look)
        env.step(None)
        if not (turns := turns - 1):
            break
    _turn_over(root, layout, flags, unpaid, last_look, lambda agent: True)


def _by_agent(value: Any) -> Any:
    assume(isinstance(value, dict), "a result that is not a dict with a key for each agent")
    return value


@unsplit
def _is_flagged(flags: Any, agent: Any) -> Any:
    return flag_of(flags[0].get(agent)) | flag_of(flags[1].get(agent))


def _empty(layout: Any) -> None:
    """Comes after a restart, when no agent is alive."""
    for slot in upto(len(layout.slot_roles)):
        slots.blank(layout, slot)
    slots.set_env_reset(True)


def _admit(root: Any, layout: Any, agent: Any) -> None:
    root.lives.alive[agent] = slot = root.lives.slots[agent]
    slots.open_life(root, layout, slot)


def _pay_living(root: Any, rewards: Any) -> Any:
    """Returns the rewards of the others, or None."""
    alive, paid = root.lives.alive, 0
    for agent, slot in alive.items():
        if agent in _by_agent(rewards):
            slots.pay(root, slot, reward_of(rewards[agent]))
            paid += 1
    if paid == len(_by_agent(rewards)):
        return None
    return [(agent, reward_of(reward)) for agent, reward in rewards.items() if agent not in alive]


def _retire(root: Any, layout: Any, flags: Any, agent: Any, last_look: Any) -> None:
    terminated, truncated = flag_of(flags[0].get(agent)), flag_of(flags[1].get(agent))
    observation, info = last_look(agent)
    slot = root.lives.alive.pop(agent)
    slots.report(slot, info, True, False)
    if observation is None:
        slots.hold_observation(root, layout, slot)
    else:
        slots.show(layout, slot, observation, info, None)
    slots.close_life(root, layout, slot, terminated or not truncated, truncated)
    slots.blank(layout, slot)


@unsplit
def _turn_over(root: Any, layout: Any, flags: Any, unpaid: Any, look: Any, can_start: Any) -> None:
    lives, agents = root.lives, root.env.agents
    goes_on, count = np.zeros(len(layout.slot_roles), bool), 0
    for agent in agents:
        if not _is_flagged(flags, agent):
            slot = lives.slots[agent]
            count += not goes_on[slot] and agent in lives.alive
            goes_on[slot] = True
    if count < len(lives.alive):
        for agent in [agent for agent, slot in lives.alive.items() if not goes_on[slot]]:
            _retire(root, layout, flags, agent, look)
    for agent in agents if count < len(agents) else ():
        is_new = agent in lives.slots and goes_on[lives.slots[agent]] and agent not in lives.alive
        if is_new and can_start(agent):
            _admit(root, layout, agent)
    for agent, reward in () if unpaid is None else unpaid:
        if reward:
            slots.pay(root, lives.slots[agent], reward)


@unsplit
def _give_turn(layout: Any, slot: Any, observation: Any, info: Any, mask: Any, start: Any) -> None:
    slots.show(layout, slot, observation, info, mask)
    slots.set_turn(slot, True)
    slots.report(slot, info, False, start)


def _method_masks(root: Any, movers: Any, selected: Any) -> Any:
    """What the env's `action_masks` method gives, by agent; or None."""
    lives = root.lives
    if lives.mask_method is None:
        return None
    if lives.asks_by_agent:
        return {agent: lives.mask_method(agent) for agent in movers}
    return _assigned(lives, lives.mask_method(), selected)


def _assigned(lives: Any, given: Any, selected: Any) -> Any:
    if given is None or (isinstance(given, dict) and any(key in lives.alive for key in given)):
        return given
    if selected is not None:
        return {selected: given}
    need(not isinstance(given, dict) and len(given) == len(lives.slots), BAD)
    return {agent: given[slot] for agent, slot in lives.slots.items()}
