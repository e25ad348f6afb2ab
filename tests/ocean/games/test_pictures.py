import math
from pathlib import Path

import numpy as np
import pytest
from ocean import fixtures
from playing import at_random, make

import puffer
from puffer.ocean.definition import Definition

NIGHT = 0x14  # the background's red
AREAS = [120 * 60, math.pi * 60**2, math.tau * 600, 1200 + math.pi * 25, 0.75 * 3**0.5 * 60**2]


def easel(**params):
    envs = fixtures.make("easel", **params)
    envs.reset()
    return envs.render()


def cover(frame):
    return (frame[..., 0] - NIGHT) / (255 - NIGHT)


@pytest.mark.parametrize(("shape", "area"), list(enumerate(AREAS)))
def test_a_shape_has_its_area_and_centre_with_y_upwards(shape, area):
    ink = cover(easel(shape=shape))
    assert ink.shape == (256, 512)
    assert ink.sum() == pytest.approx(area, rel=0.003)
    centre = [np.average(axis + 0.5, weights=ink) for axis in np.indices(ink.shape)]
    assert centre == pytest.approx([256 - 100, 200.3], abs=0.05)


def test_a_faded_shape_lets_the_background_through():
    assert cover(easel(opacity=0.25)).max() == pytest.approx(0.25, abs=0.01)


def test_a_shape_is_cut_at_the_edge():
    ink = cover(easel(shape=1, x=0))
    assert ink.sum() == pytest.approx(AREAS[1] / 2, rel=0.003)
    assert not ink[:, 62:].any()


def test_every_digit_looks_different():
    ink = cover(easel(shape=5, x=256, size=40))
    glyphs = np.split(ink[:, 256 - 165 : 256 + 165], 11, axis=1)
    assert sum(glyph.sum() for glyph in glyphs) == pytest.approx(ink.sum())
    for i, glyph in enumerate(glyphs):
        assert all(np.abs(glyph - other).sum() > 30 for other in glyphs[:i])


@pytest.mark.parametrize("shape", range(6))
def test_wild_numbers_still_give_a_frame(shape):
    for params in [{"x": -1e30}, {"size": 1e30}, {"size": -5}, {"width": 0}, {"width": 1e30}]:
        assert min(easel(shape=shape, **params).shape[:2]) >= 16
    assert not cover(easel(shape=shape, x=0, size=0, divisor=0)).any()


@pytest.mark.parametrize("name", puffer.ocean.names())
def test_pictures_follow_the_env_and_do_not_disturb_it(name):
    drawn, unseen = make(name, 2), make(name, 2)
    policy, frames = at_random(drawn), []
    for step in range(21):
        if step % 5 == 0:
            frames.append(drawn.render(1))
        actions = policy(None)
        drawn.step(actions)
        unseen.step(actions)
    assert drawn.snapshot() == unseen.snapshot()
    assert {(max(frame.shape), frame.shape[2], frame.dtype.name) for frame in frames} == {
        (512, 3, "uint8")
    }
    assert len({frame.tobytes() for frame in frames}) > 1


@pytest.mark.parametrize("name", ["pendulum", "squared"])
def test_the_index_picks_the_env(name):
    many, one = make(name, 70, seed=list(range(70))), make(name, seed=[67])
    assert (many.render(67) == one.render()).all()
    assert (many.render(3) != one.render()).any()


@pytest.mark.parametrize("name", puffer.ocean.names())
def test_an_env_draws_at_the_ends_of_its_parameters(name):
    for parameter in Definition(name).parameters.values():
        for value in (parameter.low, parameter.high):
            envs = make(name, **{parameter.name: value})
            envs.step(envs.action_space.sample())
            assert (envs.render()[..., 0] != NIGHT).any()


def test_render_refuses_what_it_cannot_draw():
    envs = puffer.make("pong", 2)
    with pytest.raises(puffer.UsageError, match="before reset"):
        envs.render()
    envs.reset()
    for index in (-1, 2):
        with pytest.raises(ValueError, match="from 0 to 1"):
            envs.render(index)
    envs.close()
    with pytest.raises(puffer.UsageError, match="closed"):
        envs.render()
    plain = fixtures.make("counter")
    plain.reset()
    with pytest.raises(puffer.UsageError, match="ENV_HAS_DRAW"):
        plain.render()


@pytest.mark.parametrize("name", puffer.ocean.names())
def test_the_gallery_has_the_env_and_its_parameters(name):
    docs = Path(__file__).parents[3] / "docs"
    section = (docs / "gallery.md").read_text().split(f"\n## {name}\n")[1].split("\n## ")[0]
    assert (docs / "images" / f"{name}.png").is_file()
    for parameter in Definition(name).parameters.values():
        row = f"| `{parameter.name}` | {parameter.default:.12g} |"
        assert row in section, "run `python docs/make_gallery.py --text`"
