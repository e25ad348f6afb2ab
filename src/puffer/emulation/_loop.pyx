# cython: boundscheck=False, wraparound=False
"""The step loop. A stepper steps one env and keeps its rows of the batch by the batch's rules."""

import copy
import warnings
from collections.abc import Mapping

import numpy as np

from puffer.emulation import old_gym
from puffer.core.values import BadData, brief, scalar

cimport numpy as cnp
from libc.math cimport isinf, isnan
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from puffer.core._batch cimport address, pf_batch, point_at
from puffer.emulation._rows cimport Codec

cnp.import_array()

cdef object numpy_true = np.True_, numpy_false = np.False_
cdef tuple numpy_numbers = (np.number, np.bool_), numpy_reals = (np.floating, np.integer)
cdef int MAX_DEPTH = 16  # deeper than this, a value probably contains itself


cdef object copied(object value, int depth):
    kind = type(value)
    if kind is float or kind is int or kind is bool or kind is str or value is None:
        return value
    if isinstance(value, numpy_numbers):
        return value
    if cnp.PyArray_CheckExact(value) and cnp.PyArray_TYPE(value) != cnp.NPY_OBJECT:
        return cnp.PyArray_NewCopy(value, cnp.NPY_ANYORDER)
    if depth < MAX_DEPTH:
        if kind is dict:
            return {key: copied(item, depth + 1) for key, item in (<dict>value).items()}
        if kind is list or kind is tuple:
            return kind([copied(item, depth + 1) for item in value])
    try:
        return copy.deepcopy(value)
    except Exception:  # a lock or an open file: there is only the one
        return value


cpdef object snapshot(object value):
    """A deep copy, so that an env can go on using what it returned."""
    return copied(value, 0)


cpdef dict own_info(object info):
    if type(info) is dict:
        return copied(info, 0)
    if info is None:
        return {}
    if not isinstance(info, Mapping):
        raise BadData(f"info = {brief(info)}, but it must be a dict")
    return copied(dict(info), 0)


cpdef double as_reward(object value) except? -1:
    cdef double reward
    if isinstance(value, float) or type(value) is int or isinstance(value, numpy_reals):
        reward = value
    else:
        reward = scalar(value, "reward")
    if isinf(<float>reward) and not isinf(reward):
        raise BadData(f"reward = {reward}, which does not fit a float32")
    return reward


cpdef bint as_flag(object value, str label) except -1:
    if value is False or value is numpy_false or value is None:
        return False
    if value is True or value is numpy_true:
        return True
    cdef double number = scalar(value, label)
    if isnan(number):
        raise BadData(f"{label} = nan, but it must be true or false")
    return number != 0


cpdef tuple unpack(object result, Py_ssize_t count, str method):
    if isinstance(result, (tuple, list)) and len(result) == count:
        return tuple(result)
    names = "observation, info" if count == 2 else "observation, reward, terminated, truncated, info"
    found = f"{len(result)} values" if isinstance(result, tuple) else brief(result)
    raise BadData(f"{found} from {method}, which must return ({names})")


cpdef dict reset_arguments(object seed, object options):
    """Only those that are given, for the many envs whose `reset` takes no options."""
    if options is not None:
        return {"seed": seed, "options": options}
    return {} if seed is None else {"seed": seed}


cdef class Stepper:
    """One env and its rows. A subclass provides `begin` and `advance`."""

    cdef readonly object env, batch
    cdef pf_batch at
    cdef Py_ssize_t index, slots, observation_bytes, action_bytes, mask_bytes
    cdef readonly cnp.ndarray totals
    cdef double *returns  # of each slot's open life
    cdef double *lengths
    cdef public dict start  # the infos of a start that the env made by itself and has not yet left

    def __init__(self, env, batch):
        self.env, self.batch = env, batch
        point_at(&self.at, batch)
        self.index, self.slots = batch.envs.start, batch.spec.agents
        self.observation_bytes = batch.observations.nbytes // self.slots
        self.action_bytes = batch.actions.nbytes // self.slots
        self.mask_bytes = sum(batch.spec.choices)
        self.totals = np.zeros(2 * self.slots)
        self.returns = <double *>address(self.totals)
        self.lengths = self.returns + self.slots

    cpdef dict begin(self, object seed, object options):
        """Reset the env, write its observations and masks, and return its infos by slot."""
        raise NotImplementedError

    cpdef advance(self, list infos):
        """Step the env, write every output, and restart it if its episode ended."""
        raise NotImplementedError

    def reset(self, seed, options, list infos):
        start, self.start = self.start, None
        if start is None or seed is not None or options is not None:
            start = self.begin(seed, snapshot(options))
        self.clear()
        self.at.env_resets[0] = True
        self.report(start, {}, infos)

    cpdef restart(self, dict finals, list infos):
        self.start = self.begin(None, None)
        self.at.env_resets[0] = True
        self.report(snapshot(self.start), finals, infos)

    cpdef report(self, dict current, dict finals, list infos):
        """Append an info for each slot that has something to say. The arguments are used up."""
        if not current and not finals:
            return
        for slot in sorted(current.keys() | finals.keys()):
            info, final = current.get(slot), finals.get(slot)
            if info or final:
                infos.append(labelled(info, final, self.index, self.index * self.slots + slot))

    cpdef dict label(self, dict info, Py_ssize_t slot):
        return labelled(info, None, self.index, self.index * self.slots + slot)

    cpdef clear(self):
        memset(self.at.rewards, 0, self.slots * sizeof(float))
        memset(self.at.terminals, 0, self.slots)
        memset(self.at.truncations, 0, self.slots)
        self.at.env_resets[0] = False

    cpdef object action(self, Codec codec, Py_ssize_t slot):
        self.lengths[slot] += 1
        return codec.reader.read(<char *>self.at.actions + slot * self.action_bytes)

    def idle_action(self, Codec codec):
        """The action of a row of zeros."""
        cdef cnp.ndarray row = np.zeros(self.action_bytes)
        return codec.reader.read(<char *>address(row))

    cpdef observe(self, Codec codec, Py_ssize_t slot, object observation, object info):
        codec.writer.write(observation, self.row(self.at.observations, slot))
        if self.at.action_masks != NULL:
            codec.write_mask(observation, info, self.at.action_masks + slot * self.mask_bytes)
        if codec.expects_no_mask and info and "action_mask" in info:
            codec.expects_no_mask = False
            warnings.warn(
                f'env {self.index} gave an info["action_mask"] that its first reset did not '
                "announce; pass action_masks=True to use it"
            )

    def blank(self, Codec codec, Py_ssize_t slot):
        """Leave a slot with no observation and no turn."""
        memset(self.row(self.at.observations, slot), 0, self.observation_bytes)
        self.at.masks[slot] = False
        if self.at.action_masks != NULL:
            codec.allow_any_action(self.at.action_masks + slot * self.mask_bytes)

    cpdef open_life(self, Py_ssize_t slot):
        self.returns[slot] = self.lengths[slot] = 0

    cpdef pay(self, Py_ssize_t slot, double reward):
        self.at.rewards[slot] += <float>reward
        self.returns[slot] += reward

    cpdef close_life(self, Py_ssize_t slot, bint terminated, bint truncated):
        """End an episode. The slot's present observation is its last."""
        memcpy(
            self.row(self.at.final_observations, slot),
            self.row(self.at.observations, slot),
            self.observation_bytes,
        )
        self.at.terminals[slot], self.at.truncations[slot] = terminated, truncated
        self.record(slot)

    def count_actions(self):
        """For an env that reads the actions itself: count those that are unmasked."""
        cdef Py_ssize_t slot
        for slot in range(self.slots):
            self.lengths[slot] += self.at.masks[slot] != 0

    def settle(self):
        """For an env that writes the rewards and flags itself: return how many lives ended."""
        cdef Py_ssize_t slot, ended = 0
        for slot in range(self.slots):
            self.returns[slot] += self.at.rewards[slot]
            if self.at.terminals[slot] or self.at.truncations[slot]:
                self.record(slot)
                ended += 1
        return ended

    cdef inline void record(self, Py_ssize_t slot) noexcept:
        self.at.episode_returns[slot] = <float>self.returns[slot]
        self.at.episode_lengths[slot] = <int>self.lengths[slot]
        self.returns[slot] = self.lengths[slot] = 0

    cdef inline char *row(self, void *rows, Py_ssize_t slot) noexcept:
        return <char *>rows + slot * self.observation_bytes


cpdef dict labelled(dict info, dict final, Py_ssize_t env, Py_ssize_t row):
    """An info as a batch gives it. `info` is used up."""
    info = info or {}
    if final:
        put(info, "final_info", final)
    put(info, "env_id", env)
    put(info, "agent_id", row)
    return info


cdef inline put(dict info, str key, object value):
    if key in info:
        info["own_" + key] = info[key]
    info[key] = value


cdef inline bint is_plain_start(object result):
    """Whether a reset returned an observation and an empty info."""
    if type(result) is not tuple or len(<tuple>result) != 2:
        return False
    return type((<tuple>result)[1]) is dict and not (<tuple>result)[1]


cdef class GymStepper(Stepper):
    cdef Codec codec
    cdef object mask_method
    cdef readonly object meter  # its `total` is the episode's return, where a wrapper scales the rewards

    def __init__(self, env, batch, codec, mask_method, meter):
        super().__init__(env, batch)
        self.codec, self.mask_method, self.meter = codec, mask_method, meter

    cdef object with_mask(self, object info):
        """What to take the action mask from: the info if it has one, and else the method."""
        if info and info.get("action_mask") is not None:
            return info
        return {"action_mask": self.mask_method()}

    cpdef dict begin(self, object seed, object options):
        if seed is None and options is None:
            result = self.env.reset()
        else:
            result = old_gym.reset(self.env, reset_arguments(seed, options))
        if not is_plain_start(result):
            result = old_gym.reset_results(result, self.env.observation_space)
        observation, info = <tuple>result
        info = own_info(info)
        shown = info if self.mask_method is None else self.with_mask(info)
        self.observe(self.codec, 0, observation, shown)
        self.open_life(0)
        if self.meter is not None:
            self.meter.total = 0.0
        self.at.masks[0] = True
        return {0: info} if info else {}

    cpdef advance(self, list infos):
        result = self.env.step(self.action(self.codec, 0))
        if type(result) is not tuple or len(<tuple>result) != 5:
            result = old_gym.step_results(result)
        observation, reward, terminated, truncated, info = <tuple>result
        cdef double amount = as_reward(reward)
        cdef bint terminal = as_flag(terminated, "terminated")
        cdef bint truncation = as_flag(truncated, "truncated")
        info = None if type(info) is dict and not <dict>info else own_info(info)
        if self.mask_method is None or terminal or truncation:  # an ended game has no next action
            self.observe(self.codec, 0, observation, info)
        else:
            self.observe(self.codec, 0, observation, self.with_mask(info))
        self.at.rewards[0] = <float>amount
        self.returns[0] += amount
        self.at.terminals[0] = self.at.truncations[0] = self.at.env_resets[0] = False
        if terminal or truncation:
            if self.meter is not None:
                self.returns[0] = self.meter.total
            self.close_life(0, terminal, truncation)
            self.restart({0: info} if info else {}, infos)
        elif info:
            infos.append(self.label(info, 0))


cdef class Loop:
    """Steps `steppers`, and writes the index of the env that it is in to `current[0]`."""

    cdef list steppers
    cdef cnp.ndarray current

    def __init__(self, list steppers, cnp.ndarray current):
        self.steppers, self.current = steppers, current

    def step(self, const unsigned char[::1] hold):
        cdef list infos = []
        cdef Stepper stepper
        cdef Py_ssize_t i
        cdef void *current = address(self.current)
        cdef bint is_wide = cnp.PyArray_ITEMSIZE(self.current) == 8
        for i in range(len(self.steppers)):
            if i >= len(self.steppers):  # emptied by another thread or a signal handler
                break
            stepper = <Stepper>self.steppers[i]
            if hold is not None and hold[i]:
                stepper.clear()
                continue
            if is_wide:
                (<int64_t *>current)[0] = stepper.index
            else:
                (<int32_t *>current)[0] = <int32_t>stepper.index
            stepper.start = None
            stepper.advance(infos)
        return infos
