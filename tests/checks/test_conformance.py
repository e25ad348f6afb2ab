import numpy as np
import pytest
from ocean import fixtures

from puffer.checks.conformance import CHECKS, Subject
from puffer.core._actions import best_isa
from puffer.core.seeding import env_seeds
from puffer.core.vec_env import engine_of
from puffer.ocean import catalog
from puffer.ocean.compile import ISA_FLAGS, is_clang, vectorised_isas
from puffer.ocean.env import OceanEngine, OceanEnv
from puffer.ocean.lockstep import Fault


def faulty(fault):
    params = {"fault": fixtures.FAULTS.index(fault)}
    subject = Subject(fixtures.header("faulty"), fixtures.library("faulty"), params)
    subject._plain_build = fixtures.subject("faulty")._plain_build
    return subject


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("name", [*catalog.names(), *fixtures.SOUND, "faulty"])
def test_env_conforms(name, check):
    CHECKS[check](fixtures.subject(name))


@pytest.mark.parametrize(
    ("fault", "check", "message"),
    [
        ("GLOBAL_STATE", "determinism", "observations differ between two runs"),
        ("GLOBAL_STATE", "threads", "observations differ between 1 thread and 2"),
        ("GLOBAL_STATE", "final_observations", "not the episode's last"),
        ("GLOBAL_STATE", "holds_and_partial_resets", "being held changed"),
        ("POINTER_IN_STATE", "snapshots", "differ after restoring a snapshot, on step 1"),
        ("UNWRITTEN_OBSERVATION", "outputs_written", r"unwritten on step 9 \(env 0, at \[1\]\)"),
        ("UNWRITTEN_MASK", "outputs_written", "action_masks are left unwritten"),
        ("WRITES_PAST_ITS_ROW", "holds_and_partial_resets", "changed in an env that was held"),
        ("OBSERVATION_OUT_OF_RANGE", "spaces", "an observation is out of its range on step 11"),
        ("FINAL_OBSERVATION_OUT_OF_RANGE", "spaces", "a final observation is out of its range"),
        ("NAN_REWARD", "spaces", "a reward is not finite on step 4"),
        ("NO_LEGAL_ACTION", "spaces", "no legal action on step 3"),
        ("CONSTANT_START", "starts", "begin alike in every env.*ENV_FIXED_START"),
        ("DEPENDS_ON_OPTIMISER", "layouts", "rewards differ between the real build and an"),
        pytest.param(
            "DEPENDS_ON_INSTRUCTION_SET",
            "instruction_sets",
            "rewards differ between baseline and avx2",
            marks=pytest.mark.skipif(best_isa() == 0, reason="this CPU has one instruction set"),
        ),
    ],
)
def test_a_faulty_env_is_caught(fault, check, message):
    with pytest.raises(Fault, match=message):
        CHECKS[check](faulty(fault))


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("truncations", True, "a truncation came before the step limit"),
        ("truncations", False, "the step limit passed with no truncation"),
        ("env_resets", True, "an env was reset with no termination or truncation"),
        ("env_resets", False, "the step limit passed with no reset"),
        ("terminals", True, "was done with no reset"),
        ("episode_returns", -1, "episode_returns is not"),
        ("episode_lengths", 0, "episode_lengths is not"),
    ],
)
def test_a_driver_that_miscounts_episodes_is_caught(monkeypatch, field, value, message):
    def step(envs, actions):
        engine_of(envs).step(actions, None)
        getattr(envs, field)[7] = value

    monkeypatch.setattr(OceanEnv, "step", step, raising=False)
    with pytest.raises(Fault, match=f"{message}.*env 7"):
        CHECKS["episodes"](faulty("SOUND"))


@pytest.mark.parametrize("message", ["under seeds 0 and 1", "from one reset to the next"])
def test_a_driver_that_repeats_its_streams_is_caught(monkeypatch, message):
    def reset(envs, seeds, options, mask):
        if "seeds" in message:
            seeds = None if seeds is None else np.arange(envs.num_envs, dtype=np.uint64)
        elif seeds is None:
            seeds = env_seeds(0, envs.num_envs, 64)
        envs._reset_envs(seeds, mask)

    monkeypatch.setattr(OceanEngine, "_reset", reset)
    with pytest.raises(Fault, match=message):
        CHECKS["starts"](faulty("SOUND"))


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("NO_OBSERVATION", "ENV_OBS_SHAPE must be at least 1, not 0"),
        ("NO_CHOICES", "choices of an action must be at least 1, not 0"),
        ("BACKWARD_RANGE", "observation_range gives 30 to 20 at index 0"),
        ("NEGATIVE_STATE_SIZE", "ENV_STATE_BYTES must be at least"),
    ],
)
def test_an_impossible_shape_is_refused_before_anything_runs(fault, message):
    with pytest.raises(ValueError, match=message):
        fixtures.make("faulty", fault=fixtures.FAULTS.index(fault))


@pytest.mark.no_sanitizer
@pytest.mark.parametrize("name", catalog.names())
def test_a_lanes_env_vectorises(name):
    if engine_of(fixtures.subject(name).make()).block_envs == 1:
        pytest.skip("a Records env has no loop over lanes")
    wide = list(ISA_FLAGS)[-2:]
    if name == "g2048" and wide == ["baseline"] and not is_clang():
        pytest.skip("GCC vectorises g2048 only for AVX2 and wider")
    assert vectorised_isas(catalog.library(name))[-len(wide) :] == wide


@pytest.mark.no_sanitizer
def test_a_loop_that_does_not_vectorise_is_noticed():
    assert vectorised_isas(fixtures.library("serial")) == []
