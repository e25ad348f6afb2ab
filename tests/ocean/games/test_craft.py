import numpy as np
import pytest
from ocean import fixtures
from ocean.games.crafter import KINDS, Crafter, Ended
from playing import make

MARKS = dict(zip(" ~.#_:T!ciDtf", range(13), strict=True))
# The player starts in the middle, facing down.
CAMP = ["TTTTTTTTT", "#.......c", "#.......c", "#.......i", "#.......i", "#.......D", "###~~~###"]
FORGE = [*CAMP[:-1], "###~~~tf#"]
FIELD = ["." * 25] * 25
CAVE = ["_" * 25] * 25
ALONE = {"cows": 0, "zombies": 0, "skeletons": 0}

# Each script's last line, and no earlier one, earns its achievement.
WOOD = [("tree", "use")] * 9
TABLE = [*WOOD, ("grass", "place_table")]
PICKAXE = [*TABLE, ("table", "make_wood_pickaxe")]
STONE = [*PICKAXE, *[("stone", "use")] * 5]
BETTER_PICKAXE = [*STONE, ("table", "make_stone_pickaxe")]
METAL = [*BETTER_PICKAXE, ("coal", "use"), ("iron", "use")]
SAPLING = [("grass", "use", lambda player: player.has["sapling"])]


def unlocked(player):
    return player.rewards[-1] > 0.5


SCRIPTS = {
    "collect_wood": WOOD[:1],
    "collect_drink": [("water", "use")],
    "collect_sapling": SAPLING,
    "place_table": TABLE,
    "make_wood_pickaxe": PICKAXE,
    "make_wood_sword": [*TABLE, ("table", "make_wood_sword")],
    "collect_stone": [*PICKAXE, ("stone", "use")],
    "collect_coal": [*PICKAXE, ("coal", "use")],
    "place_stone": [*STONE, ("water", "place_stone")],
    "place_furnace": [*STONE, ("grass", "place_furnace")],
    "make_stone_pickaxe": BETTER_PICKAXE,
    "make_stone_sword": [*STONE, ("table", "make_stone_sword")],
    "collect_iron": METAL,
    "make_iron_pickaxe": [*METAL, ("furnace", "make_iron_pickaxe")],
    "make_iron_sword": [*METAL, ("furnace", "make_iron_sword")],
    "collect_diamond": [*METAL, ("furnace", "make_iron_pickaxe"), ("diamond", "use")],
    "place_plant": [*SAPLING, ("grass", "place_plant")],
    "eat_plant": [*SAPLING, ("grass", "place_plant"), ("fruit", "use")],
    "wake_up": [("grass", "sleep", unlocked)],
    "eat_cow": [("cow", "use", unlocked)],
    "defeat_zombie": [("zombie", "use", unlocked)],
    "defeat_skeleton": [("skeleton", "use", unlocked)],
}
SETTINGS = {
    **{
        name: {"rows": FORGE}
        for name in ("make_iron_pickaxe", "make_iron_sword", "collect_diamond")
    },
    "eat_plant": {"ripening": 50},
    "eat_cow": {"rows": FIELD, "cows": 1},
    "defeat_zombie": {"rows": FIELD, "zombies": 1},
    "defeat_skeleton": {"rows": CAVE, "skeletons": 0.5},
}


def player_in(rows=CAMP, **params):
    level, (height, width) = np.zeros((1, 64, 64), int), (len(rows), len(rows[0]))
    top, left = 32 - height // 2, 32 - width // 2
    level[0, top : top + height, left : left + width] = [[MARKS[m] for m in row] for row in rows]
    return Crafter(make("craft", levels=level, **(ALONE | params)))


def follow(player, script):
    for kind, action, *until in script:
        while True:
            arrived = player.faced() == kind
            player.at_a(kind, action)
            if until[0](player) if until else arrived:
                break


def metrics_so_far(player):
    """It ends the episode to read them, and then goes back."""
    envs, before = player.envs, player.envs.snapshot()
    envs.set_attr("max_steps", 1)
    envs.step([16])
    metrics = {name: column.item() for name, column in envs.episode_metrics.items()}
    envs.set_attr("max_steps", 10_000)
    envs.restore(before)
    return metrics


@pytest.mark.parametrize("achievement", list(fixtures.definition("craft").metrics)[1:])
def test_each_achievement_is_earned_by_its_script_and_paid_once(achievement):
    player, (*first, last) = player_in(**SETTINGS.get(achievement, {})), SCRIPTS[achievement]
    follow(player, first)
    before = metrics_so_far(player)
    follow(player, [last])
    after = metrics_so_far(player)
    assert (before[achievement], after[achievement]) == (0, 1) and unlocked(player)
    total = after.pop("achievements")
    assert total == sum(after.values())
    assert sum(player.rewards) == pytest.approx(total + 0.1 * (player.has["health"] - 9))


def test_the_way_to_a_diamond_uses_up_what_the_recipes_say():
    follow(player := player_in(FORGE), [*SCRIPTS["collect_diamond"], ("grass", "place_furnace")])
    left = {item: count for item, count in list(player.has.items())[4:] if count}
    assert left == {
        "wood": 4,
        "diamond": 1,
        "wood_pickaxe": 1,
        "stone_pickaxe": 1,
        "iron_pickaxe": 1,
    }


@pytest.mark.parametrize(
    "script",
    [
        [("stone", "use")],
        [*PICKAXE, ("iron", "use")],
        [*BETTER_PICKAXE, ("diamond", "use")],
        [*WOOD[:1], ("grass", "place_table")],
        [*WOOD, ("water", "place_table")],
        [*WOOD, ("grass", "make_wood_pickaxe")],
        [*TABLE, ("table", "make_stone_sword")],
        [*METAL, ("table", "make_iron_sword")],
        [("grass", "place_plant")],
    ],
    ids=lambda script: " ".join(script[-1]),
)
def test_nothing_happens_without_the_tool_the_place_or_the_materials(script):
    follow(player := player_in(), [*script[:-1], (script[-1][0], "wait")])
    before = list(player.has.values())[4:], dict(player.seen)
    player.act(script[-1][1])
    assert (list(player.has.values())[4:], player.seen) == before and player.rewards[-1] == 0


def test_an_idle_player_runs_dry_and_dies():
    player, history = player_in(), []
    with pytest.raises(Ended):
        while True:
            player.act("wait")
            history.append(list(player.has.values())[:4])
    first_drops = (np.array(history) < 9).argmax(0) + 1
    assert first_drops[1:].tolist() == [26, 21, 31] and first_drops[0] > 9 * 21
    assert player.envs.terminals[0] and sum(player.rewards) == pytest.approx(-0.9)


def test_lava_kills():
    player = player_in(["...", "...", ".!."])
    with pytest.raises(Ended):
        player.act("down")
    assert player.rewards == pytest.approx([-0.9])


@pytest.mark.parametrize(("rows", "monster"), [(FIELD, "zombies"), (CAVE, "skeletons")])
def test_monsters_take_two_health_at_a_time(rows, monster):
    player = player_in(rows, **{monster: 10})
    while player.has["health"] == 9:
        player.act("wait")
    assert player.rewards[-1] == pytest.approx(-0.2) and len(player.rewards) < 180


def test_night_comes_and_goes():
    player, light = player_in(day=100), []
    for _ in range(150):
        player.act("wait")
        light.append(player.daylight)
    assert (light[19], light[69], light[119]) == (9, 0, 9)


def test_generated_worlds_start_on_grass_and_nearly_all_have_everything():
    envs = make("craft", 100)
    assert (envs.observations[:, : 19 * 63].reshape(100, 19, 7, 9)[:, 2, 2:5, 3:6] == 1).all()
    records = np.frombuffer(envs.snapshot().split(b"}\n", 1)[1], np.uint8)
    size = fixtures.definition("craft").shape(fixtures.definition("craft").values({}))[
        "record_bytes"
    ]
    cells = records[: 100 * size].reshape(100, size)[:, -72 * 70 : -72]
    for kind in "water", "stone", "path", "sand", "tree", "lava", "coal", "iron", "diamond":
        assert (cells == KINDS.index(kind)).any(1).mean() > 0.8, kind


@pytest.mark.no_sanitizer
def test_a_script_earns_ten_achievements_in_generated_worlds():
    earned = []
    for seed in range(5):
        player = Crafter(make("craft", seed=seed, max_steps=300))
        with pytest.raises(Ended):
            while True:
                player.live_a_step()
        earned.append(player.envs.episode_metrics["achievements"].item())
    assert np.mean(earned) >= 10, earned
