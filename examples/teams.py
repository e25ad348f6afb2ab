"""Hunters and prey, each with a policy of its own: python examples/teams.py [STEPS]

It needs `pip install mpe2`. The two teams' observations have different sizes.
"""

import sys

import puffer

ENV = "mpe2.simple_tag_v4:parallel_env"
TEAMS = {"prey": "agent_*", "hunters": "adversary_*"}

if __name__ == "__main__":
    steps = int(sys.argv[1]) if len(sys.argv) > 1 else 4_000_000
    run = puffer.train(ENV, teams=TEAMS, total_timesteps=steps, eval_episodes=0, out=False)
    for name in TEAMS:
        score = puffer.evaluate(run.teams[name].policy, ENV, 400, compile=False).mean_return
        print(f"{name} against random play: {score:.1f}")
