"""PPO's own [train] keys."""

from dataclasses import dataclass

from puffer.config.train import TrainConfig, setting


@dataclass(frozen=True)
class PpoConfig(TrainConfig):
    algorithm = "ppo"

    horizon: int = setting(128, "steps of each env in a rollout", low=1, high=2**24)
    update_epochs: int = setting(8, "passes over each rollout", low=1, high=10_000)
    sequence_length: int = setting(32, "steps that a recurrent policy's gradients reach", low=1)
    gae_lambda: float = setting(0.95, "decay of the advantage trace", low=0, high=1)
    clip_coef: float = setting(0.2, "how far a probability ratio may leave 1", low=0, high=100)
    final_clip_coef: float | None = setting(None, "its value at the end", float, low=0, high=100)
    ent_coef: float = setting(0.0, "weight of the entropy bonus", low=0, high=100)
    final_ent_coef: float | None = setting(None, "its value at the end", float, low=0, high=100)
    vf_coef: float = setting(0.5, "weight of the value loss", low=0, high=1000)
    torch_compile: bool = setting(False, "fuse the torch learner's operations, after a warm-up")
    overlap: bool = setting(False, "play each rollout during the update on the one before")
