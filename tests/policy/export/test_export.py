"""Exported policies give the checkpoint's actions, under onnxruntime and from compiled C."""

import ctypes
import shutil
import subprocess
from dataclasses import replace
from functools import partial

import numpy as np
import off_policy_runs
import onnx
import onnxruntime
import pytest
from gymnasium import spaces
from small_runs import train
from toy_envs import Scripted

import puffer
from puffer.cli import main
from puffer.config.settings import PolicyConfig
from puffer.policy.export import c_header, onnx_model
from puffer.policy.policy import model_of
from puffer.policy.spaces import PolicySpaces

ROWS = 64
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]
RECORD = spaces.Dict(
    flags=spaces.Box(0, 1, (2,), bool),
    half=spaces.Box(-9, 9, (3,), np.float16),
    single=spaces.Box(-1e-3, 1e-3, (2,), np.float32),
    double=spaces.Box(990, 1010, (2,), np.float64),
    short=spaces.Box(-300, 300, (2,), np.int16),
    long=spaces.Box(-(2**40), 2**40, (1,), np.int64),
    wide=spaces.Box(0, 2**31, (1,), np.uint32),
    kind=spaces.MultiDiscrete([3, 4], start=[-1, 5]),
)
OFFSET = spaces.Dict(
    double=spaces.Box(-1e12, -1e12 + 1, (2,), np.float64),
    tiny=spaces.Box(0, 1e-12, (1,), np.float32),
    int=spaces.Box(-(2**31), -(2**31) + 9, (1,), np.int32),
    long=spaces.Box(-(2**50), -(2**50) + 9, (1,), np.int64),
    uint=spaces.Box(2**32 - 20, 2**32 - 9, (1,), np.uint32),
    ulong=spaces.Box(2**50, 2**50 + 9, (1,), np.uint64),
)
MIXED = spaces.Tuple([spaces.Discrete(3), spaces.Box(-1, 3, (2,)), spaces.Discrete(2)])
PICTURED = spaces.Dict(
    image=spaces.Box(0, 255, (32, 32, 1), np.uint8), clock=OFFSET["long"], **RECORD.spaces
)


def scripted(observation_space, action_space=None):
    observation_space.seed(0)
    observations = [observation_space.sample() for _ in range(ROWS)]
    return partial(Scripted, observation_space, observations, action_space)


def on_stacks(policy):
    """The policy as it is exported: one that is given any stacks whole."""
    model = getattr(model_of(policy), "of_stacks", model_of(policy))
    spaces = {
        name: value
        for name, value in vars(model.spaces).items()
        if name in PolicySpaces.__dataclass_fields__
    }
    return puffer.Policy(replace(model, spaces=PolicySpaces(**spaces)), PolicyConfig())


def trained(folder, env, policy, **settings):
    """A policy whose actions vary, and what it is given over some steps: stacks and masks."""
    settings |= {"backend": "serial", "learning_rate": 1e-4}
    if "algo" in settings:
        off_policy_runs.train(env=env, out=folder, policy={"action_gain": 3} | policy, **settings)
    else:
        train(env, folder, 2, policy={"action_gain": 1} | policy, **settings)
    loaded, rows, masks = puffer.load(folder), [], []
    with puffer.make(env, backend="serial") as envs:
        envs.reset(seed=0)
        state = loaded.initial_state(envs.num_agents)
        for _ in range(ROWS):
            actions = loaded.act(envs.observations, action_masks=envs.action_masks, state=state)
            rows += list((state["frames"] if state.dtype.names else envs.observations).copy())
            masks += [] if envs.action_masks is None else list(envs.action_masks.copy())
            envs.step(actions)
    return on_stacks(loaded), np.array(rows), np.array(masks) if masks else None


def onnx_outputs(path, policy, rows, masks, **state):
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    inputs = {"observations": rows.astype(model_of(policy).spaces.exported_dtype), **state}
    return session.run(None, inputs | ({} if masks is None else {"action_masks": masks}))


def compiled(folder, source):
    (folder / "user.c").write_text(source)
    flags = ["-std=c99", *STRICT, "-ffreestanding", "-nostdlib", "-shared", "-fPIC"]
    subprocess.run(["cc", *flags, "user.c", "-o", "user.so"], cwd=folder, check=True)
    return ctypes.CDLL(str(folder / "user.so"))


def c_actions(folder, policy, rows, masks):
    legal = "" if masks is None else "legal + i * POLICY_MASK_SIZE,"
    library = compiled(
        folder,
        f"""#include "policy.h"
        void act(int n, policy_observation *rows, unsigned char *legal, policy_action *actions) {{
            (void)legal;
            for (int i = 0; i < n; i++)
                policy_act(rows + i * POLICY_OBSERVATION_SIZE, {legal}
                           actions + i * POLICY_ACTION_SIZE);
        }}""",
    )
    own = model_of(policy).spaces
    actions = np.zeros((len(rows), *own.action_shape), np.float32 if own.low else np.intc)
    arrays = [rows.astype(own.exported_dtype), rows if masks is None else masks, actions]
    library.act(len(rows), *(ctypes.c_void_p(array.ctypes.data) for array in arrays))
    return actions


@pytest.mark.parametrize(
    ("env", "policy", "settings"),
    [
        ("acrobot", {"hidden_size": 32}, {"normalize_observations": False}),
        ("pendulum", {"frame_stack": 3, "activation": "tanh"}, {"learner": "torch"}),
        ("connect4", {"num_layers": 1}, {"normalize_observations": False}),
        (scripted(spaces.Discrete(9, start=-2), spaces.MultiDiscrete([3, 4])), {}, {}),
        (scripted(spaces.Box(999, 1001, (2, 2), np.float64), spaces.Box(-2, 2, (2, 3))), {}, {}),
        (scripted(RECORD, MIXED), {}, {}),
        (scripted(RECORD, MIXED), {"frame_stack": 2}, {}),
        (scripted(OFFSET, MIXED), {"frame_stack": 2}, {}),
        (scripted(OFFSET["double"], MIXED), {"frame_stack": 2}, {}),
        (scripted(OFFSET["ulong"], MIXED), {}, {}),
        ("connect4", {}, {"algo": "dqn"}),
        ("pendulum", {}, {"algo": "td3", "learner": "torch"}),
        ("drone", {}, {"algo": "sac"}),
    ],
)
def test_both_exports_of_an_mlp_give_its_actions(tmp_path, env, policy, settings):
    policy, rows, masks = trained(tmp_path, env, policy, **settings)
    assert main(["export", str(tmp_path)]) == 0
    wanted = policy.act(rows, action_masks=masks, deterministic=True)
    assert len(np.unique(wanted)) > 1
    (from_onnx,) = onnx_outputs(tmp_path / "policy.onnx", policy, rows, masks)
    np.testing.assert_allclose(from_onnx, wanted, atol=2e-5, strict=True)
    np.testing.assert_allclose(c_actions(tmp_path, policy, rows, masks), wanted, atol=2e-5)


@pytest.mark.parametrize(
    ("env", "policy"),
    [(scripted(PICTURED, MIXED), {"core": "lstm"}), ("connect4", {"core": "mingru"})],
)
def test_onnx_gives_the_actions_and_the_state_of_a_recurrent_policy(tmp_path, capsys, env, policy):
    policy, rows, masks = trained(tmp_path, env, policy | {"hidden_size": 16})
    assert main(["export", str(tmp_path)]) == 0
    state = policy.initial_state(len(rows))
    for _ in range(2):
        actions, after = onnx_outputs(tmp_path / "policy.onnx", policy, rows, masks, state=state)
        wanted = policy.act(rows, action_masks=masks, state=state, deterministic=True)
        np.testing.assert_allclose(actions, wanted, atol=1e-4, strict=True)
        np.testing.assert_allclose(after, state, atol=1e-4)
    if not (tmp_path / "policy.h").exists():
        assert main(["export", str(tmp_path), "--format", "c"]) == 2
        assert "only an MLP" in capsys.readouterr().err


def test_a_mingru_in_c_keeps_its_memory(tmp_path):
    network = {"core": "mingru", "hidden_size": 12, "separate_value": True}
    policy, rows, _ = trained(tmp_path, "pendulum", network)
    puffer.export(tmp_path, tmp_path / "policy.h")
    library = compiled(
        tmp_path,
        """#include "policy.h"
        static float state[POLICY_STATE_SIZE];
        void act(float *row, float *action) { policy_act(row, state, action); }""",
    )
    state, action = policy.initial_state(1), np.zeros((1, 1), np.float32)
    for row in rows:
        library.act(*(ctypes.c_void_p(array.ctypes.data) for array in (row, action)))
        wanted = policy.act(row[None], state=state, deterministic=True)
        np.testing.assert_allclose(action, wanted, atol=2e-5)


def test_an_envs_name_stays_text(tmp_path):
    name = 'a"; */ \\\n#error ??/ $p é'
    policy = train("cartpole").policy
    for stem in ("2 fast", "other"):
        (tmp_path / f"{stem}.h").write_bytes(c_header.build(model_of(policy), name, stem))
    source = '#include "2 fast.h"\n#include "other.h"\nconst char *env = POLICY_2_FAST_ENV;\n'
    assert ctypes.c_char_p.in_dll(compiled(tmp_path, source), "env").value.decode() == name
    if shutil.which("c++"):
        subprocess.run(["c++", "-xc++", "-fsyntax-only", *STRICT, tmp_path / "user.c"], check=True)
    (entry,) = onnx.load_from_string(onnx_model.build(model_of(policy), name)).metadata_props
    assert entry.value == name.replace("\n", "\\n")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--out", "policy.pt"], "must end in"),
        (["--format", "c", "--out", "policy.onnx"], "must end in .h"),
        (["--out", "missing/policy.h"], "cannot write"),
    ],
)
def test_a_bad_destination_is_refused(tmp_path, monkeypatch, capsys, words, message):
    monkeypatch.chdir(tmp_path)
    train("cartpole", "run", 1)
    assert main(["export", "run", *words]) == 2
    assert message in capsys.readouterr().err
