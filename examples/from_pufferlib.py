"""A program written for PufferLib 3, with only its imports changed."""

import gymnasium

from puffer import ocean, vector
from puffer.emulation import GymnasiumPufferEnv


def make(buf=None, seed=0):
    return GymnasiumPufferEnv(env=gymnasium.make("CartPole-v1"), buf=buf, seed=seed)


envs = vector.make(make, num_envs=8, num_workers=4, backend=vector.Multiprocessing)
observations, infos = envs.reset()
total = 0.0
for _ in range(100):
    observations, rewards, terminals, truncations, infos = envs.step(envs.action_space.sample())
    total += rewards.sum()

envs.async_reset(seed=1)
for _ in range(100):
    observations, rewards, terminals, truncations, infos, agent_ids, masks = envs.recv()
    envs.send(envs.action_space.sample())
envs.close()

native = ocean.env_creator("puffer_cartpole")(num_envs=1024)
native.reset()
for _ in range(100):
    observations, rewards, terminals, truncations, infos = native.step(native.action_space.sample())
    total += rewards.sum()
native.close()
print(f"total reward: {total:.0f}")
