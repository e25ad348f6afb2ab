"""A batch of one Ocean env on a GPU."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from puffer.core.batch import Batch
from puffer.core.engine import Infos
from puffer.core.vec_env import VecEnv
from puffer.errors import EnvError, InvalidType, InvalidValue, UsageError, checked_int
from puffer.ocean.common import OceanBase
from puffer.ocean.cuda import gpu
from puffer.ocean.cuda.batch import DeviceBatch
from puffer.ocean.definition import Definition, Values
from puffer.ocean.env import OceanEngine, OceanEnv
from puffer.ocean.lockstep import Fault, compare
from puffer.ocean.parameters import Parameters

# Each is in the order that csrc/driver/cuda.h expects.
ACTION_TYPES = (torch.int32, torch.int64, torch.float32, torch.float64)
FIELDS = (
    "observations",
    "final_observations",
    "actions",
    "rewards",
    "terminals",
    "truncations",
    "episode_returns",
    "episode_lengths",
    "masks",
    "action_masks",
    "env_resets",
    "episode_metrics",
)
MAX_UNCHECKED_STEPS = 1024


def make_checked(
    definition: Definition,
    num_envs: int,
    device: torch.device,
    *,
    params: Mapping[str, Any] | None = None,
    seed: Any = None,
    copy: bool = True,
) -> "CudaEnv":
    """Envs on a GPU, once a few of them have given the same bytes there as on the CPU."""
    values = definition.values(params or {})
    kernels = gpu.Kernels(definition.header, device)
    envs = CudaEnv(definition, kernels, num_envs, params=values, seed=seed, copy=copy)
    count = min(envs.num_envs, max(2, 200 // envs.agents_per_env))
    brief = {**values, "max_steps": min(values["max_steps"], 20)}
    on_cpu = OceanEnv(definition, count, params=brief, threads=1, copy=False)
    on_gpu = CudaEnv(definition, kernels, count, params=brief, copy=False)
    on_cpu.reset(seed=0)
    on_gpu.reset(seed=0)
    try:
        compare(on_cpu, on_gpu, 30, f"between the CPU and {device}")
    except Fault as fault:
        raise EnvError(f'{envs.name}\'s {fault}; use device="cpu"') from None
    return envs


class CudaEnv(VecEnv):
    """Ocean envs whose arrays are torch tensors on a GPU."""

    def __init__(
        self,
        definition: Definition,
        kernels: gpu.Kernels,
        num_envs: int = 1,
        *,
        params: Mapping[str, Any] | None = None,
        seed: Any = None,
        copy: bool = True,
    ) -> None:
        engine = CudaEngine(definition, kernels, num_envs, params, checks_each_step=copy)
        super().__init__(engine, seed=seed, copy=copy)

    def recv(self) -> Any:
        """Return (observations, rewards, terminals, truncations, infos, agent_ids, masks)."""
        *results, _, masks = super().recv()
        return (*results, torch.arange(self.num_agents, device=self._batch.spec.device), masks)

    def _result(self, array: Any) -> Any:
        return array.clone() if self._copy else array


class CudaEngine(OceanBase):
    """Unless it `checks_each_step`, a step only queues kernels on torch's current stream, over
    buffers that never move, so a CUDA graph can capture it. A bad action then holds every env still
    until `synchronize` has reported it.
    """

    block_envs = 1

    def __init__(
        self,
        definition: Definition,
        kernels: gpu.Kernels,
        num_envs: int,
        params: Mapping[str, Any] | None,
        checks_each_step: bool,
    ) -> None:
        num_envs = checked_int("num_envs", num_envs)
        self._kernels, self._device = kernels, kernels.device
        self._checks_each_step = checks_each_step
        values = definition.values(params or {})
        spec = definition.spec(values)
        state_bytes = num_envs * definition.shape(values)["record_bytes"]
        if (needed := state_bytes + Batch.nbytes(spec, num_envs)) > kernels.memory:
            raise InvalidValue(
                f"{num_envs:,} {definition.name} envs would need {needed:,} bytes of memory, "
                f"but {self._device} has {kernels.memory:,}"
            )
        batch: Any = DeviceBatch(spec, num_envs, self._device)
        checked_int("the number of action values", batch.actions.numel(), 1, 2**32 - 1)
        super().__init__(definition, values, batch)
        self._data: dict[int, tuple[np.ndarray, torch.Tensor]] = {}  # by the host array's id
        self._params = self._upload(self._packed(values))
        self._own_params: torch.Tensor | None = None
        self._own_address = torch.zeros(1, dtype=torch.int64, device=self._device)
        self.state = torch.zeros(state_bytes, dtype=torch.uint8, device=self._device)
        self._refusal = torch.zeros(1, dtype=torch.int64, device=self._device)
        buffers = [self._params, self._own_address, self.state, self._refusal]
        buffers += [getattr(batch, name) for name in FIELDS]
        self._world = [num_envs, *map(_address, buffers)]
        self._unchecked_steps = 0
        self._lock = threading.Lock()

    def render(self, index: int) -> np.ndarray:
        """It is drawn on the CPU."""
        twin = OceanEngine(self.definition, 1, self.parameters.values_of(index), threads=1)
        if self.started:
            twin.reset(twin.seeds(0))
            twin.adopt_record(self.state.view(self.num_envs, -1)[index].cpu().numpy())
        return twin.render(0)

    def synchronize(self) -> None:
        """Wait for the GPU, and report any bad action since the last call. The envs then go on."""
        self._unchecked_steps = 0
        if self._refusal.is_meta or not (refusal := int(self._refusal.item())):
            return
        self._refusal.zero_()
        spec = self.batch.spec
        row, column = divmod(~refusal >> 32 & 0xFFFFFFFF, int(np.prod(spec.action_shape)))
        env, agent = divmod(row, spec.agents)
        value = np.uint32(refusal & 0xFFFFFFFF).view(np.float32)
        allowed = "a finite float32"
        if column < len(spec.choices):
            allowed = f"an integer from 0 to {spec.choices[column] - 1}"
        raise InvalidValue(
            f"action[{column}] for env {env}, agent {agent} was {value:g}, but must be {allowed}; "
            "no env has stepped since"
        )

    def _advance(self, actions: Any, hold: np.ndarray | None) -> Infos:
        with self._exclusive():
            source, skip = self._as_actions(actions), self._upload(hold)
            kind = ACTION_TYPES.index(source.dtype)
            self._launch("pf_check", self.batch.num_rows, _address(skip), _address(source), kind)
            self._launch("pf_step", self.num_envs, _address(skip))
            self._present(skip)
            self._unchecked_steps += 1
            due = self._checks_each_step or self._unchecked_steps > MAX_UNCHECKED_STEPS
            if due and self._kernels.can_read():
                self.synchronize()
        return []

    def _reset_envs(self, seeds: np.ndarray | None, mask: np.ndarray | None) -> None:
        with self._exclusive():
            self.synchronize()
            skip = self._upload(None if mask is None else ~mask)
            keys = self._upload(None if seeds is None else seeds.view(np.int64))
            self._launch("pf_reset", self.num_envs, _address(skip), _address(keys))
            self._present(skip)

    def _env_mask(self, mask: Any) -> np.ndarray:
        if isinstance(mask, torch.Tensor):  # such as `terminals`, which NumPy cannot read
            if mask.dtype != torch.bool:
                raise InvalidType(f"mask must hold one bool an env, not {mask.dtype} values")
            mask = mask.cpu().numpy()
        return super()._env_mask(mask)

    def _present(self, skip: torch.Tensor | None) -> None:
        if self.batch.spec.agents > 1:  # a lone agent is presented by the thread that stepped it
            self._launch("pf_present", self.batch.num_rows, _address(skip))

    def _launch(self, kernel: str, threads: int, *arguments: int) -> None:
        self._kernels.launch(kernel, -(-threads // gpu.BLOCK), [*self._world, *arguments])

    def _as_actions(self, actions: Any) -> torch.Tensor:
        """A contiguous tensor on the device, of one of ACTION_TYPES."""
        shape = tuple(self.batch.actions.shape)
        if not isinstance(actions, torch.Tensor):
            array = np.asarray(actions)
            if array.dtype.kind not in "biuf":
                raise InvalidType(f"actions must be integers or floats, not {array.dtype}")
            actions = torch.from_numpy(array.astype(np.float64, order="C"))
        if actions.is_complex():
            raise InvalidType(f"actions must be integers or floats, not {actions.dtype}")
        one_a_row = [(self.batch.num_rows,), (self.batch.num_rows, 1)]
        if actions.shape != shape and not (shape in one_a_row and actions.shape in one_a_row):
            raise InvalidValue(f"actions must have shape {shape}, not {tuple(actions.shape)}")
        dtype = actions.dtype if actions.dtype in ACTION_TYPES else torch.float64
        return actions.detach().to(self._device, dtype).contiguous()

    def _upload(self, array: np.ndarray | None) -> Any:
        return None if array is None else torch.from_numpy(array.copy()).to(self._device)

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        if not self._lock.acquire(blocking=False):
            raise UsageError("these envs are in use by another thread")
        try:
            yield
        finally:
            self._lock.release()

    def _packed(self, values: Values) -> np.ndarray:
        """With the addresses of the data on the device. An array is uploaded only once."""
        before, self._data = self._data, {}

        def address(array: np.ndarray) -> int:
            if id(array) not in self._data:
                self._data[id(array)] = before.get(id(array)) or (array, self._upload(array))
            return _address(self._data[id(array)][1])

        return self.definition.packed(values, address)

    def _write_params(self, parameters: Parameters) -> None:
        self._params.copy_(self._upload(self._packed(parameters.shared)))
        self._own_params = self._upload(parameters.words(self.block_envs))
        self._own_address.fill_(_address(self._own_params))

    def _read_memory(self) -> list[np.ndarray]:
        self.synchronize()
        batch: Any = self.batch
        return [self.state.cpu().numpy(), batch.slab.cpu().numpy()]

    def _write_memory(self, arrays: list[np.ndarray]) -> None:
        batch: Any = self.batch
        self._refusal.zero_()
        for tensor, array in zip([self.state, batch.slab], arrays, strict=True):
            tensor.copy_(torch.from_numpy(array.copy()))


def _address(tensor: torch.Tensor | None) -> int:
    return 0 if tensor is None else tensor.data_ptr()
