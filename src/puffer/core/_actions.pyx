"""Checks a caller's actions and writes them to a batch. Every backend's `step` starts here."""

import math

import numpy as np

from puffer.errors import InvalidType, InvalidValue
from puffer.util.machine import choose_isa

cimport numpy as cnp

from puffer.core._batch cimport address, pf_best_isa

cnp.import_array()


def best_isa():
    return pf_best_isa()


cdef class ActionWriter:
    """Writes actions for the rows of one `Batch`, or refuses them all."""

    def __cinit__(self, batch):
        self.spec = batch.spec
        self.target = batch.actions.view()  # our own views, which nobody else can reshape
        self.masks = batch.masks.view()
        self.rows = len(batch.actions)
        self.first_row = batch.envs.start * self.spec.agents
        self.choices = np.array(self.spec.choices, np.int32)
        self.kernel = pf_select_write_actions(choose_isa(pf_best_isa()))
        types = {"int32": PF_INT32, "float32": PF_FLOAT32, "float64": PF_FLOAT64}
        self.format.type = types[self.spec.action_dtype.name]
        self.format.width = math.prod(self.spec.action_shape)
        self.format.discrete = len(self.spec.choices)
        self.format.choices = <int32_t *>address(self.choices)
        if self.spec.float_limits:
            self.limits = np.tile(self.spec.float_limits, (len(batch.envs), 1))

    cpdef int write(self, object actions, object hold=None) except -1:
        """Rows that are masked, or whose env is set in `hold`, go unchecked and become zeros."""
        cdef cnp.ndarray live = self.masks
        cdef int source_type = self.fast_type(actions)
        if source_type < 0:
            actions = self.converted(actions)
            source_type = self.fast_type(actions)
        if hold is not None:
            live = live & ~np.repeat(np.asarray(hold, bool), self.spec.agents)
        if not self.kernel(
            &self.format, address(actions), source_type, address(self.target), self.rows,
            <uint8_t *>address(live),
        ):
            raise InvalidValue(explain(self.spec, actions.reshape(self.rows, -1), live, self.first_row))
        if self.limits is not None:
            self.check_limits()
        return 0

    cdef int check_limits(self) except -1:
        """Refuse a written value that would reach its env as an infinity."""
        first = self.format.discrete
        floats = self.target.reshape(self.rows, -1)[:, first:]
        for row, column in np.argwhere(np.abs(floats) > self.limits):
            what = named(self.spec, self.first_row + row, first + column)
            raise InvalidValue(
                f"{what} is {floats[row, column]!s}, but must be within "
                f"±{self.limits[row, column]:g} to fit the dtype of the env's own space"
            )
        return 0

    cdef int fast_type(self, object actions) noexcept:
        """The kernel's name for the dtype, or -1 if it cannot read `actions` as they are."""
        if not cnp.PyArray_CheckExact(actions):
            return -1
        cdef cnp.ndarray array = <cnp.ndarray>actions
        if not (cnp.PyArray_ISCARRAY_RO(array) and cnp.PyArray_SAMESHAPE(array, self.target)):
            return -1
        cdef char *start = <char *>address(array)
        cdef char *target = <char *>address(self.target)
        cdef int kind = cnp.PyArray_TYPE(array)
        cdef Py_ssize_t count = self.rows * self.format.width
        if (
            start < target + count * cnp.PyArray_ITEMSIZE(self.target)
            and target < start + count * cnp.PyArray_ITEMSIZE(array)
        ):
            return -1  # the live buffer itself: a refusal must be explained from a copy
        if kind == cnp.NPY_INT64:
            return PF_INT64
        if kind == cnp.NPY_INT32:
            return PF_INT32
        if kind == cnp.NPY_FLOAT32:
            return PF_FLOAT32
        return PF_FLOAT64 if kind == cnp.NPY_FLOAT64 else -1

    cdef cnp.ndarray converted(self, object actions):
        shape = np.shape(self.target)
        try:
            array = np.asarray(actions)
        except (ValueError, TypeError, RuntimeError) as error:
            raise InvalidValue(f"actions must make an array of shape {shape}: {error}") from None
        if array.dtype.kind not in "biuf":
            raise InvalidType(f"actions must be integers or floats, not {array.dtype}")
        one_a_row = self.format.width == 1 and array.shape in ((self.rows,), (self.rows, 1))
        if array.shape != shape and not one_a_row:
            raise InvalidValue(f"actions must have shape {shape}, not {array.shape}")
        wide = np.int64 if np.can_cast(array.dtype, np.int64) else np.float64
        return np.array(array, wide, order="C").reshape(shape).view(np.dtype(wide))


cdef str explain(object spec, object actions, object live, Py_ssize_t first_row):
    """Name the first value that the kernel refused."""
    discrete = len(spec.choices)
    indices = actions[:, :discrete]
    with np.errstate(invalid="ignore"):
        valid = np.concatenate(
            [
                (indices >= 0) & (indices < spec.choices) & (indices % 1 == 0),
                np.abs(actions[:, discrete:].astype(float)) <= np.finfo(
                    spec.action_dtype if spec.action_dtype.kind == "f" else float
                ).max,
            ],
            axis=1,
        )
    bad = np.argwhere(~valid & live[:, None])
    if len(bad) == 0:
        return "the actions changed while they were being checked"
    row, column = bad[0]
    if column < discrete:
        allowed = f"an integer from 0 to {spec.choices[column] - 1}"
    else:
        allowed = f"a finite {spec.action_dtype}"
    what = named(spec, first_row + row, column)
    return f"{what} is {actions[row, column]!s}, but must be {allowed}"


cdef str named(object spec, Py_ssize_t row, Py_ssize_t column):
    env, agent = divmod(row, spec.agents)
    who = f"env {env}" if spec.agents == 1 else f"env {env}, agent {agent}"
    return f"{'the action' if math.prod(spec.action_shape) == 1 else f'action[{column}]'} for {who}"
