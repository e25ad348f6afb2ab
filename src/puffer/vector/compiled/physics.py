"""MuJoCo's model and data in a snapshot. MuJoCo's own serializer writes them whole."""

import sys
from typing import Any

import numpy as np

from puffer.compiler.model.kinds import module_of
from puffer.compiler.model.mujoco_readers import lasting_array
from puffer.errors import InvalidValue

_MODEL_HEADER = 32  # bytes of a model's state that its data's does not repeat, at the most


def is_model(value: Any) -> bool:
    return type(value).__name__ == "MjModel" and module_of(type(value)).startswith("mujoco")


def is_data(value: Any) -> bool:
    return type(value).__name__ == "MjData" and module_of(type(value)).startswith("mujoco")


def version() -> str:
    return str(sys.modules["mujoco"].__version__)


def can_restore() -> bool:
    return hasattr(sys.modules["mujoco"], "mj_copyData")


def pieces_of(struct: Any) -> list[bytes]:
    """Its state. A data's holds its model's, which is a piece that all the envs have in common."""
    model = struct if is_model(struct) else struct.model
    return list(struct.__getstate__().partition(model.__getstate__()[_MODEL_HEADER:]))


def restored(saved_version: str, pieces: list[bytes], model: Any = None) -> Any:
    """A new model, or the data of the one that is given."""
    if "mujoco" not in sys.modules or saved_version != version():
        raise InvalidValue(f"the snapshot is of other envs: they ran on MuJoCo {saved_version}")
    mujoco = sys.modules["mujoco"]
    cls = mujoco.MjModel if model is None else mujoco.MjData
    (struct := cls.__new__(cls)).__setstate__(b"".join(pieces))
    if model is None:
        return struct
    mujoco.mj_copyData(data := mujoco.MjData(model), model, struct)
    return data


def parent_of(view: np.ndarray, objects: Any) -> tuple[Any, str] | None:
    """The model or data among `objects`, and the name of its array, of which this is a view."""
    for struct in (one for one in objects if is_model(one) or is_data(one)):
        for name, member in vars(type(struct)).items():
            array = lasting_array(struct, name) if isinstance(member, property) else None
            if array is not None and 0 <= view.ctypes.data - array.ctypes.data < array.nbytes:
                return struct, name
    return None


def array_of(struct: Any, name: str) -> np.ndarray:
    is_known = (is_model(struct) or is_data(struct)) and name in vars(type(struct))
    if not is_known or (array := lasting_array(struct, name)) is None:
        raise ValueError(name)
    return array
