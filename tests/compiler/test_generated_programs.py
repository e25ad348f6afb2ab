"""Programs made at random from a seed, whose variables change type along every kind of path."""

import random

import pytest
from differential import disagreements

NUMBERS = ["one", "two", "three"]
OPERATORS = ["+", "-", "*", "/", "//", "%", "+", "-"]


def number(rng, depth):
    if not depth:
        return rng.choice([*NUMBERS, *NUMBERS, "p", "r", "n", "f", "h % 5", "2", "0.5", "True"])
    a, b = number(rng, depth - 1), number(rng, rng.randrange(depth))
    return rng.choice(
        [
            f"({a} {rng.choice(OPERATORS)} {b})",
            f"({a} {rng.choice(OPERATORS[:3])} {b})",
            f"({a} if {condition(rng, depth - 1)} else {b})",
            f"{rng.choice(['min', 'max'])}({a}, {b})",
            f"({a} {rng.choice(['and', 'or'])} {b})",
            f"{rng.choice(['abs', 'float'])}({a})",
            f"(kept[{rng.choice(['0', '-1'])}] if kept else {a})",
            f"book.get(n, {a})",
            f"a[{rng.choice(['n % 5', '1', '-1'])}]",
            f"both[{rng.randrange(2)}]",
            "len(kept)",
        ]
    )


def condition(rng, depth):
    a, b = number(rng, depth), number(rng, 0)
    plain = f"{a} {rng.choice(['<', '>=', '==', '!='])} {b}"
    return rng.choice([plain, plain, f"not {a}", f"({plain} and p < n)", f"{b} in items"])


def block(rng, depth, in_loop=False):
    return [line for _ in range(rng.randint(2, 3)) for line in statement(rng, depth, in_loop)]


def statement(rng, depth, in_loop):
    name, other = rng.sample(NUMBERS, 2)
    value = number(rng, rng.randrange(3))
    if depth and rng.random() < 0.6:
        head = rng.choice(
            [
                f"if {condition(rng, 1)}:",
                f"for {name} in {rng.choice(['range(n)', 'items[:3]', 'both', '(1, 2.5)', 'a'])}:",
                "while (turns := turns + 1) % 4 and turns < 30:",
            ]
        )
        lines = [head, *indented(block(rng, depth - 1, in_loop or not head.startswith("if")))]
        return lines + (["else:", *indented(block(rng, 0, in_loop))] if rng.random() < 0.4 else [])
    choices = [
        f"{name} = {value}",
        f"{name} {rng.choice('+-')}= {value}",
        f"{name}, {other} = {other}, {value}",
        f"kept.append({value})",
        f"kept, alias = {rng.choice(['alias', 'kept[1:]', '[one]'])}, kept",
        f"book[{rng.choice(['n', 'p', '0'])}] = {value}",
        f"a[n % 5] = {value}",
        f"a = a {rng.choice('+*')} {rng.choice(['r', 'a[::-1]'])}",
        f"both = ({name}, {value})",
        f"if {condition(rng, 0)}: return {name}, kept",
        *([f"if {condition(rng, 0)}: {rng.choice(['break', 'continue'])}"] * 2 * in_loop),
    ]
    return [rng.choice(choices)]


def indented(lines):
    return [f"  {line}" for line in lines]


def program(seed):
    start = "one, two, three, turns, kept, alias, book, both = 0, p, r, 0, [], [n], {}, (1, r)"
    lines = block(random.Random(seed), 2)
    return "\n".join([start, *lines, "one, two, three, kept, alias, book, both, a"])


@pytest.mark.parametrize(
    "first", [0, *(pytest.param(first, marks=pytest.mark.exhaustive) for first in range(8, 400, 8))]
)
def test_a_generated_program_gives_the_same_compiled(first, tmp_path):
    found = disagreements(
        [program(first + i) for i in range(8)], tmp_path, may_trap=["NaN", "64 bits"]
    )
    found = [one for one in found if not one.endswith("never ran compiled")]  # it always raises
    assert not found, "\n".join(found)
