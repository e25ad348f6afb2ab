"""A scripted player of `craft`, who knows only what it has observed."""

from collections import deque

import numpy as np

KINDS = ["void", "water", "grass", "stone", "path", "sand", "tree", "lava", "coal", "iron"]
KINDS += ["diamond", "table", "furnace", "sprout", "fruit", "cow", "zombie", "skeleton", "arrow"]
TOOLS = [
    f"{made_of}_{tool}" for tool in ("pickaxe", "sword") for made_of in ("wood", "stone", "iron")
]
ITEMS = [
    "health",
    "food",
    "drink",
    "energy",
    "sapling",
    "wood",
    "stone",
    "coal",
    "iron",
    "diamond",
    *TOOLS,
]
ACTIONS = ["up", "right", "down", "left", "use", "sleep"]
ACTIONS += [f"place_{thing}" for thing in ("stone", "table", "furnace", "plant")]
ACTIONS += [*(f"make_{tool}" for tool in TOOLS), "wait"]
STEPS = [(-1, 0), (0, 1), (1, 0), (0, -1)]
GROUND = ("grass", "path", "sand")


class Ended(Exception):
    pass


class Crafter:
    """It plays the one env of `envs`, and keeps a map with its start at (0, 0)."""

    def __init__(self, envs):
        self.envs, self.at, self.seen, self.rewards = envs, (0, 0), {}, []
        self._look()

    def act(self, action):
        if action in ACTIONS[:4] and not self.sleeping:
            to = self._beside(self.at, ACTIONS.index(action))
            self.at = to if self.seen[to] in GROUND else self.at
        self.rewards.append(self.envs.step([ACTIONS.index(action)])[1][0])
        if self.envs.env_resets[0]:
            raise Ended
        self._look()

    def faced(self):
        return self.seen[self._beside(self.at, self.facing)]

    def approach(self, *kinds, digs=False):
        """Take one step towards facing one of `kinds`; False if no way is known. None is unseen."""
        start = (self.at, self.facing)
        queue, first = deque([start]), {start: "wait"}
        while queue:
            at, facing = now = queue.popleft()
            if self.seen.get(self._beside(at, facing)) in kinds:
                self.act(first[now])
                return True
            for direction in range(4):
                kind = self.seen.get(to := self._beside(at, direction))
                is_dug = digs and kind == "stone"
                state = (to if kind in GROUND or is_dug else at, direction)
                if state not in first and kind != "lava":
                    move = "use" if is_dug and direction == self.facing else ACTIONS[direction]
                    first[state] = move if now == start else first[now]
                    queue.append(state)
        return False

    def at_a(self, kinds, action="use"):
        """One step towards doing `action` to one of `kinds`, or else towards the unknown."""
        digs = self.has["wood_pickaxe"]
        if self.faced() in kinds.split():
            self.act(action)
        elif not (self.approach(*kinds.split(), digs=digs) or self.approach(None, digs=digs)):
            self.act("wait")

    def _beside(self, at, direction):
        return at[0] + STEPS[direction][0], at[1] + STEPS[direction][1]

    def _look(self):
        observation = self.envs.observations[0]
        planes, rest = observation[: 19 * 63].reshape(19, 7, 9), observation[19 * 63 :].tolist()
        assert (planes[:15].sum(0) == 1).all() and planes[15:].sum(0).max() <= 1
        self.seen = {at: "grass" if kind in KINDS[15:] else kind for at, kind in self.seen.items()}
        for (y, x), kind in np.ndenumerate(18 - planes[::-1].argmax(0)):
            self.seen[self.at[0] + y - 3, self.at[1] + x - 4] = KINDS[kind]
        self.has = dict(zip(ITEMS, rest, strict=False))
        self.facing, self.sleeping, self.daylight = rest[16:20].index(1), rest[20], rest[21]

    def live_a_step(self):
        """See to its needs, and otherwise work towards the next tool."""
        has, known = self.has, set(self.seen.values())
        beside = [self.seen[self._beside(self.at, direction)] for direction in range(4)]
        tool = next((tool for tool in TOOLS[::3] + TOOLS[1::3] if not has[tool]), None)
        if self.sleeping:
            self.act("wait")
        elif "zombie" in beside:
            self.at_a("zombie")
        elif has["drink"] < (9 if self.faced() == "water" else 5) and "water" in known:
            self.at_a("water")
        elif has["food"] < 7 and "cow" in known:
            self.at_a("cow")
        elif has["energy"] < 6 and self.daylight > 6:
            self.act("sleep")
        elif has["sapling"]:
            self.at_a("grass", "place_plant")
        elif tool and has["wood"] < (1 if "table" in known else 6):
            self.at_a("tree")
        elif "table" not in known:
            self.at_a("grass", "place_table")
        elif tool and (tool.startswith("wood") or has["stone"]):
            self.at_a("table", f"make_{tool}")
        elif has["stone"] >= 4 and "furnace" not in known:
            self.at_a("path grass", "place_furnace")
        elif "furnace" not in known:
            self.at_a("stone")
        else:
            self.at_a("coal" if not has["coal"] else "iron" if not has["iron"] else "grass")
