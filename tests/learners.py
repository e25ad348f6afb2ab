"""Algorithms as a run builds them, for tests that drive one by hand."""

from puffer.config.settings import Config
from puffer.core.engine import Engine
from puffer.core.vec_env import engine_of
from puffer.policy.policy import Policy, model_of
from puffer.training.building import build_trainer


def algorithm_for(envs, config=None, module=None):
    """`envs` are made envs or an engine."""
    engine = envs if isinstance(envs, Engine) else engine_of(envs)
    return build_trainer(engine, config or Config(), module)[0].algorithm


def policy_of(algorithm):
    return Policy(algorithm.model(), Config().policy)


def weights_of(policy):
    return model_of(policy).weights
