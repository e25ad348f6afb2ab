"""MuJoCo's functions. What its bindings would refuse, or would crash on, is left to Python."""

from typing import Any

import mujoco
import numpy as np

from puffer.compiler.back.ir import Op, Role
from puffer.compiler.front.interpreter import Interpreter
from puffer.compiler.front.registry import implements, macro, static
from puffer.compiler.front.values import Single, Value
from puffer.compiler.library.arrays.converting import as_array
from puffer.compiler.library.arrays.core import address_of, is_dense, will_write
from puffer.compiler.library.intrinsics import (
    NO_ITEMS,
    assume,
    c,
    changed,
    is_array,
    is_constant,
    is_number,
    link,
    need,
    pure,
    unrolled,
    upto,
    whole,
)
from puffer.compiler.library.mujoco.structs import address, attribute, derived
from puffer.compiler.model import mujoco_readers as readers
from puffer.compiler.model.types import Fixed, Scalar
from puffer.compiler.runtime.mujoco_links import caller_setter, handler_setters, symbol

_CALLBACKS = tuple(
    f"mjcb_{name}"
    for name in ("passive", "control", "contactfilter", "sensor", "act_dyn", "act_gain", "act_bias")
)
# These take a model and its data, and nothing else.
_STAGES = (
    "step1 step2 forward inverse resetData kinematics comPos camlight tendon transmission crb "
    "collision comVel passive subtreeVel rnePostConstraint fwdPosition fwdVelocity fwdActuation "
    "fwdAcceleration fwdConstraint sensorPos sensorVel sensorAcc energyPos energyVel"
)
# The length of the result that comes first, and of each operand; 0 is for a number.
_VECTOR_FUNCTIONS = {
    "mju_mulQuat": (4, 4, 4),
    "mju_negQuat": (4, 4),
    "mju_subQuat": (3, 4, 4),
    "mju_rotVecQuat": (3, 3, 4),
    "mju_quat2Mat": (9, 4),
    "mju_mat2Quat": (4, 9),
    "mju_quat2Vel": (3, 4, 0),
    "mju_axisAngle2Quat": (4, 3, 0),
    "mju_quatIntegrate": (4, 3, 0),
}
_JACOBIANS = {"Body": "nbody", "BodyCom": "nbody", "Geom": "ngeom", "Site": "nsite"}
_OBJECT_COUNTS = {"BODY": "nbody", "XBODY": "nbody", "GEOM": "ngeom", "SITE": "nsite"}


@macro
def _call(cx: Interpreter, name: Value, *arguments: Single) -> None:
    """An argument in a tuple of its own is an address."""
    if not (handler_setters() and symbol(name.constant)):
        cx.unsupported(f"{name.constant} in this build of MuJoCo")
    cx.headers.add("compiled/mujoco.h")
    casts, codes = [], []
    for place, one in enumerate(arguments):
        is_address = isinstance(one.atom, Fixed)
        plain: Any = cx.items(one)[0] if is_address else one
        assert isinstance(plain.atom, Scalar)
        casts.append(f"(void *){{{place}}}" if is_address else f"{{{place}}}")
        codes.append(cx.payload(plain))
    set_caller = f"((pc_caller_setter *){cx.link(caller_setter)})"
    call = f"((__typeof__(&{name.constant})){cx.link(symbol, name.constant)})({', '.join(casts)})"
    template = f"{set_caller}(t, {{site}}), {call}, {set_caller}(NULL, 0)"
    site = cx.site("MuJoCo gives an error or a warning", False)
    cx.code.append(Op(Role.EFFECT, template, tuple(codes), site=site))


def _simulation(m: Any, d: Any) -> Any:
    """The first two arguments of a call, after which a trap can undo it."""
    need(type(m) is mujoco.MjModel and type(d) is mujoco.MjData, "these are no model and data")
    assume(m.nplugin == 0, "a MuJoCo model that has plugins")
    for name in _CALLBACKS:
        assume(not pure(bool, "*(void **){0} != 0", link(symbol, name)), "MuJoCo's " + name)
    _ = d.qpos, d.qvel, d.act, d.qacc_warmstart  # so that the check against Python compares them
    c(None, "pc_will_simulate(t, {0}, PC_DATA({1}))", changed(d), address(d))
    return (address(m),), (address(d),)


def _result(array: Any, shape: Any) -> Any:
    fits = is_array(array) and array.dtype == np.float64 and array.shape == shape
    assume(fits and is_dense(array), "this array for a result of MuJoCo's")
    will_write(array)
    return (address_of(array),)


def _operand(value: Any, length: Any) -> Any:
    if not length:
        return float(value)
    array = np.ascontiguousarray(as_array(value, np.float64))
    assume(array.shape == (length,), "this array for MuJoCo")
    return (address_of(array),)


def _number(value: Any) -> Any:
    """An int, or the value of one of MuJoCo's enums."""
    return whole(value) if is_number(value) else attribute(value, "value")


def _id(value: Any, count: Any) -> Any:
    need(0 <= whole(value) < count, "an id is out of range")
    return whole(value)


def _stage(name: str) -> Any:
    return lambda m, d: _call(name, *_simulation(m, d))


for _name in _STAGES.split():
    implements(getattr(mujoco, f"mj_{_name}"))(_stage(f"mj_{_name}"))


@implements(mujoco.mj_step)
def step(m: Any, d: Any, nstep: Any = 1) -> None:
    arguments = _simulation(m, d)
    need(whole(nstep) < 2**31, "the number of steps does not fit")
    for _ in upto(whole(nstep)):
        _call("mj_step", *arguments)


@implements(mujoco.mj_resetDataKeyframe)
def reset_to_keyframe(m: Any, d: Any, key: Any) -> None:
    _call("mj_resetDataKeyframe", *_simulation(m, d), _id(key, m.nkey))


@implements(mujoco.mj_contactForce)
def contact_force(m: Any, d: Any, id: Any, result: Any) -> None:
    _call("mj_contactForce", *_simulation(m, d), _id(id, d.ncon), _result(result, (6,)))


@static
def _count_name(kind: int) -> Any:
    return _OBJECT_COUNTS.get(mujoco.mjtObj(kind).name.removeprefix("mjOBJ_"))


def _motion(name: str) -> Any:
    def motion(m: Any, d: Any, objtype: Any, objid: Any, res: Any, flg_local: Any) -> None:
        kind = _number(objtype)
        assume(is_constant(kind) and _count_name(kind) is not None, "this kind of MuJoCo object")
        place = _id(objid, getattr(m, _count_name(kind)))
        _call(name, *_simulation(m, d), kind, place, _result(res, (6,)), _id(flg_local, 2))

    return motion


for _name in ("mj_objectVelocity", "mj_objectAcceleration"):
    implements(getattr(mujoco, _name))(_motion(_name))


def _jacobian(name: str, count: str) -> Any:
    def jacobian(m: Any, d: Any, jacp: Any, jacr: Any, id: Any, /) -> None:
        linear = (0,) if jacp is None else _result(jacp, (3, m.nv))
        angular = (0,) if jacr is None else _result(jacr, (3, m.nv))
        _call(name, *_simulation(m, d), linear, angular, _id(id, getattr(m, count)))

    return jacobian


for _name, _count in _JACOBIANS.items():
    implements(getattr(mujoco, f"mj_jac{_name}"))(_jacobian(f"mj_jac{_name}", _count))


def _on_vectors(name: str, lengths: tuple[int, ...]) -> Any:
    def function(result: Any, /, *operands: Any) -> None:
        need(1 + len(operands) == len(lengths), "the arguments do not fit the function")
        own = NO_ITEMS
        for k in unrolled(len(operands)):
            own = (*own, _operand(operands[k], lengths[1 + k]))
        _call(name, _result(result, lengths[:1]), *own)

    return function


for _name, _lengths in _VECTOR_FUNCTIONS.items():
    implements(getattr(mujoco, _name))(_on_vectors(_name, _lengths))


def _kind(value: Any) -> Any:
    assume(is_constant(_number(value)), "a kind of MuJoCo object that varies")
    return _number(value)


@implements(mujoco.mj_name2id)
def name_to_id(m: Any, type: Any, name: Any) -> Any:
    if is_constant(name):
        return derived(m, readers.id_of, _kind(type), name)
    for id, own in derived(m, readers.names_of, _kind(type)).items():
        if own == name:
            return id
    return -1


@implements(mujoco.mj_id2name)
def id_to_name(m: Any, type: Any, id: Any) -> Any:
    return derived(m, readers.names_of, _kind(type)).get(whole(id))
