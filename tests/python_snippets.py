"""Snippets for the language and the standard library, by topic."""

DEFINITIONS = """
SCALE = 2.5
MOVES = {0: (0, 1), 1: (1, 0), 2: (0, -1), 3: (-1, 0)}
DIRECTIONS = ((0, 1), (1, 0), (0, -1), (-1, 0), (1, 1), (-1, -1))
NAMES = ["a", "b", "c"]
LOG = logging.getLogger("quiet.snippets")
LOG.setLevel(logging.ERROR)

class Colour(enum.Enum):
    RED = 0
    GREEN = 1
    BLUE = 2

    def next(self):
        return Colour((self.value + 1) % 3)

class Move(enum.IntEnum):
    STAY = 0
    GO = 1

class Side(str, enum.Enum):
    UP = "up"
    DOWN = "down"

class Point(typing.NamedTuple):
    row: int
    column: int = 7

    def shifted(self, by):
        return Point(self.row + by, self.column)

@dataclasses.dataclass(order=True)
class Item:
    size: int
    weight: float = 1.5
    tags: list = dataclasses.field(default_factory=list)

    def __post_init__(self):
        self.area = self.size * 2

@dataclasses.dataclass(frozen=True)
class Settings:
    speed: float

class Base:
    limit = 10

    def __init__(self, size):
        self._size = size
        self.__hidden = size + 1

    @property
    def size(self):
        return self._size

    @size.setter
    def size(self, value):
        self._size = min(value, self.limit)

    def describe(self):
        return self.__hidden

    @staticmethod
    def double(value):
        return 2 * value

    @classmethod
    def make(cls, size):
        return cls(size + 1)

class Derived(Base):
    limit = 3

    def __init__(self, size, *, bonus=1):
        super().__init__(size)
        self.bonus = bonus

    def describe(self):
        return super().describe() + self.bonus

    @functools.cached_property
    def cost(self):
        return self.size * 3

class Vector:
    def __init__(self, a, b):
        self.a, self.b = a, b

    def __add__(self, other):
        return Vector(self.a + other.a, self.b + other.b)

    def __rmul__(self, scale):
        return Vector(scale * self.a, scale * self.b)

    def __eq__(self, other):
        return (self.a, self.b) == (other.a, other.b) if isinstance(other, Vector) else NotImplemented

    def __len__(self):
        return self.a

    def __getitem__(self, index):
        return self.a + index

    def __iter__(self):
        yield self.a
        yield self.b

    def __call__(self, by):
        return self.a * by

class Partly:
    # Which fields it has, and when, depends on the way through `__init__`.
    def __init__(self, size, parent=None):
        self.early = hasattr(self, "size"), getattr(parent, "late", None), self.peek()
        self.size, self.kind = size, "partly"
        if size > 1:
            self.child = Partly(size - 2, self)
        for turn in range(size):
            self.last = turn
        if size == 3:
            return
        self.late = 1

    def peek(self):
        return getattr(self, "kind", "none yet")

class Proxy:
    def __init__(self, inner):
        self.inner = inner

    def __getattr__(self, name):
        return getattr(self.inner, name)

def scaled(value, by=3, *rest, offset=0.5, **named):
    return value * by + offset + sum(rest) + named.get("extra", 0)

def logged(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs) + 1
    return wrapper

decorated = logged(scaled)
triple = functools.partial(scaled, by=3, offset=0)

def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

def flood(grid, row, column):
    if not (0 <= row < 4 and 0 <= column < 4) or grid[row, column] != 0:
        return 0
    grid[row, column] = 9
    return 1 + sum(flood(grid, row + a, column + b) for a, b in DIRECTIONS[:4])

def is_even(n):
    return True if n == 0 else is_odd(n - 1)

def is_odd(n):
    return False if n == 0 else is_even(n - 1)

def neighbours(row, column):
    for a, b in DIRECTIONS:
        if row + a >= 0:
            yield row + a, column + b

def adder(amount):
    return lambda value: value + amount
"""

BINARY = ["+", "-", "*", "/", "//", "%", "<", "==", ">="]
OPERANDS = [
    "i j",
    "x y",
    "i x",
    "f g",
    "f x",
    "f p",
    "d f",
    "h p",
    "h f",
    "byte p",
    "tiny byte",
    "b c",
    "huge h",
]


def lines(text):
    return [line.strip() for line in text.strip().splitlines()]


CASES = {
    "arithmetic": [
        "{} {operator} {}".format(*pair.split(), operator=operator)
        for operator in BINARY
        for pair in OPERANDS
    ],
    "numbers": lines("""
        mixed + other, mixed * other, mixed < other
        p ** q
        i ** n
        x ** y
        r ** 2, abs(r) ** 0.5, 2 ** r, pow(r, 3)
        f ** 2, d ** r
        h ** n, byte ** n
        i & j, i | j, i ^ j, ~i
        i << n
        p << j
        i >> j
        byte << n, tiny >> n, huge >> n, byte & 15, ~byte, ~flag
        b & c, b | c, b ^ c, flag & b, flag + flag, flag * 3
        -i, +i, abs(i)
        -x, abs(x), -f, abs(f), -b, abs(tiny), -tiny
        int(x)
        int(f), int(h), int(b), int(flag)
        float(i), float(f), float(huge), bool(x), bool(i), not x
        round(x)
        round(x, n), round(r, 2), round(r * 1000, 1), round(i, 2)
        round(f), round(d, 1), round(f, 2)
        divmod(p, q), divmod(r, t)
        min(x, y), max(x, y), min(mixed, other, 1), max(mixed, other)
        np.float32(x), np.float64(i), np.bool_(x), np.float32(i)
        np.int8(p), np.int16(p), np.int32(r), np.int64(r), np.uint16(n), np.uint32(n), np.uint64(n)
        np.uint8(i)
        f.item(), h.item(), flag.item(), f.astype(np.float64), h.astype(np.uint8), d.tolist()
        f.dtype, f.shape, f.ndim, f.size, d.copy(), d.any(), d.all(), d.sum(), d.squeeze()
        p.bit_length(), p.bit_count(), x.is_integer()
        np.finfo(np.float32).max * f, np.iinfo(np.int32).max - p, np.issubdtype(h.dtype, np.integer)
        np.can_cast(f.dtype, np.dtype("int64")), np.promote_types(f.dtype, h.dtype)
        operator.add(p, q), operator.neg(p), operator.index(h), operator.truth(p)
        (2**64 - 1) // 2**40 + p, math.factorial(5), math.comb(5, 2), math.isqrt(17), math.gamma(3)
    """),
    "math": [
        *(
            f"math.{name}(x), math.{name}(r)"
            for name in [
                "sin",
                "cos",
                "tan",
                "atan",
                "sinh",
                "cosh",
                "tanh",
                "exp",
                "expm1",
                "erf",
                "erfc",
                "fabs",
            ]
        ),
        *(
            f"math.{name}(x), math.{name}(u)"
            for name in ["asin", "acos", "sqrt", "log", "log2", "log10", "log1p"]
        ),
        *(
            f"math.{name}(x)"
            for name in [
                "floor",
                "ceil",
                "trunc",
                "isnan",
                "isinf",
                "isfinite",
                "radians",
                "degrees",
            ]
        ),
        *lines("""
            math.atan2(r, t), math.fmod(r, t), math.pow(u, t), math.log(u, 3), math.copysign(r, t)
            math.hypot(r, t), math.hypot(p, q), math.hypot(r, t, u), math.dist(pair, spot)
            math.isclose(x, y), math.isclose(r, t, abs_tol=1), math.gcd(p, q), math.prod(items)
            math.sin(f), math.floor(h % 9), math.pi * math.e, math.inf > x
        """),
    ],
    "flow": [
        *lines("""
            p if b else x
            p and x, p or x, maybe or 0, b and c, not maybe
            0 < p < 3, p < q <= n, maybe is None, maybe is not None and maybe > 3
            total = 0; total += x; total *= 2; total
            p, q = q, p; p - q
            first, *rest = items; first, rest
            *rest, last = (p, q, n); rest, last
            (one, two), three = pair, p; one + two + three
            one, two, three = items; one
            (walrus := p + 1) * walrus
            assert p > 0, "positive"; p
            alias = items; alias += [p]; items
            del items[0]; items
        """),
        "total = 0\nfor one in items:\n if one == 5: continue\n if one < 0: break\n total += one / 2\nelse:\n total -= 1\ntotal",
        "one, two = 0, 1\nwhile n > 0:\n one, two, n = two, one + two, n - 1\nelse:\n one = -one\none, two",
        "for one in range(n):\n last = one\nlast",
        "best = None\nfor one in reals:\n if best is None or one > best: best = one\nbest",
        "found = []\nfor one in range(n):\n for two in range(one, p, -1):\n  if two == 1: break\n  found.append((one, two))\nfound",
        "previous = current = 0\nfor one in items:\n previous = current\n current = one\nprevious, current",
        "trail = ()\nfor one in items:\n trail += (one,)\ntrail",
        "try:\n value = 1 / p\nexcept KeyError:\n value = 0\nelse:\n value += 1\nfinally:\n q += 1\nvalue, q",
        "with np.errstate(divide='ignore'):\n value = d * 2\nvalue",
        "match p:\n case 0 | 1: value = 'low'\n case 2 if b: value = None\n case rest: value = rest\nvalue",
        "match pair:\n case (0, _): value = 0\n case (1, second): value = second\n case _: value = -1\nvalue",
        "import math as maths\nfrom math import pi\nmaths.floor(r * pi)",
    ],
    "functions": [
        *lines("""
            scaled(p), scaled(p, 2, 3, 4), scaled(by=x, value=p, offset=1), scaled(p, extra=q)
            scaled(*pair), scaled(**{"value": p}), decorated(p, offset=q), triple(p)
            scaled()  if b else 1
            (lambda one, two=p: one * two)(q), adder(p)(q)
            fibonacci(n + 6)
            flood(grid, n % 4, k % 4), grid
            is_even(n * 7)
            list(neighbours(p, q)), sum(1 for _ in neighbours(p, 0))
            SCALE * p, MOVES[n % 4], DIRECTIONS[p], NAMES[n % 3]
            functools.reduce(lambda one, two: one * 2 + two, items, 1), functools.reduce(max, items)
            typing.cast(int, p), callable(p), callable(scaled), issubclass(Derived, Base)
            LOG.debug("at %s", p); LOG.info("here"); LOG.warning("there"); p
        """),
        "total = 0\ndef add(one):\n nonlocal total\n total += one\nfor one in items: add(one)\ntotal",
        "seen = []\ndef visit(one):\n if one > 0:\n  visit(one - 1)\n  seen.append(one + p)\n  visit(one - 2)\nvisit(n)\nseen",
    ],
    "objects": lines("""
        Colour(n % 3).next(), Colour.RED.name, Colour(n % 3).value, Colour(n % 3) is Colour.BLUE
        Colour(p)
        [one.value + p for one in Colour], list(Move), len(Side), Colour(n % 3) in Colour
        Move(n % 2) + 1, p == Move.GO, items[Move.STAY], int(Move(n % 2)), {Move.GO: 5}.get(p)
        word == Side.UP, Side(word), Side.DOWN.value
        Point(p), Point(p, q).shifted(n), Point(column=p, row=q)[0], Point(p, q) == (1, 2)
        row, column = Point(p, q); row * column
        Item(p), Item(p, x, [q]).tags, Item(p) == Item(q), Item(p) < Item(q), Item(size=n).area
        dataclasses.replace(Settings(1.0), speed=r)
        made = Derived(p, bonus=q); made.size = n; made, made.describe(), made.double(p), made.cost
        Derived.make(p), Base.make(p).describe(), Base.limit, Derived.double(q)
        made = Derived(p) if b else Base(p); made.describe(), isinstance(made, Derived), type(made)
        made = Base(p); hasattr(made, "bonus"), getattr(made, "bonus", q), made.__class__.__name__
        made = Base(p); setattr(made, word or "x", q); object.__setattr__(made, "more", 1); made
        2 * Vector(p, q) + Vector(1, r), Vector(p, q) == Vector(1, 2), Vector(p, q) != 3
        made = Vector(n, q); len(made), bool(made), made[p], list(made), made(2), q in made
        Proxy(Base(p)).size
        made = Partly(n); made, hasattr(made, "child"), getattr(made, "late", 0), made.kind
        Partly(n).last
        made = Partly(n); "child" in made.__dict__, "late" not in made.__dict__, "kind" in made.__dict__
        made = Derived(p) if b else Base(p); (word or "bonus") in made.__dict__, "describe" in made.__dict__
        typing.cast(list[Base], items), word in {"up", "down"}, mixed not in {1, 3, -2.5}
        one, two = Base(p), Base(p); made = {one: 1}; made[two if b else one] = q; made[one], two in made, len(made)
        state.all = [Base(one) for one in items]; state.some = set(state.all[::2]); state.some.discard(state.all[n]); [one in state.some for one in state.all], len(state.some), state.some.clear()
        made = Base(p); alias = made; alias.size = 1; made is alias, made is Base(p), [made, alias]
        made = [Base(one) for one in items]; made.remove(made[0]); [one.size for one in made]
        isinstance(mixed, (int, np.integer)), isinstance(mixed, float | None), type(mixed) is int
        copy.copy(items), copy.deepcopy(rows), copy.deepcopy({"a": items, "b": (v, p)}), copy.copy(m)
        max([Item(one) for one in items], key=operator.attrgetter("size")).size
    """),
    "sequences": lines("""
        items[p], len(items)
        items[p:q], items[::-1], items[p::2], items[:n], items[q:p:-2]
        items[p] = x; items
        items[p:q] = more; items
        del items[p:q]; items
        items.append(x); items.extend(more); items.extend(pair); items.extend(items); items
        items.insert(p, q); items
        items.pop(), items.pop(p), items
        items.remove(p); items
        items.index(p), items.count(p)
        twin = items.copy(); items.clear(); twin.reverse(); twin, items
        items + more, items * p, n * [x], [[0] * 2] * 2, [*items, p, *pair]
        items *= n; items
        p in items, p not in (1, 2), pair in pairs, word in ["up", "down"], [1, 2, 3] in rows
        items == more, items != more, items < more, items >= more, items == tuple(items)
        pair == spot, pair < spot, pair <= spot, pair > (1,), pair + spot, pair * 2, pair[::-1], pair[p % 2]
        (p, x, word)[n % 3], pair.index(1), pair.count(0)
        long[p], long[n:5], len(long), tuple(items), tuple(items) == tuple(more), sum(long)
        len(range(p, q)), list(range(p, q, n - 3)), range(p, 9, 2)[q], q in range(p, 5, 2), r in range(3)
        items[slice(n)], items[slice(p, q)], range(n) == range(k)
        rows[n % 2][p] += 1; rows
        [one * two for one in items if one > 1 for two in more if two != one]
        ring.append(p); ring.appendleft(q); ring, len(ring), ring.maxlen
        ring.pop(), ring.popleft(), ring
        ring[p] = q; ring[0], ring[-1], list(ring), p in ring
        ring.extend(items); ring.extendleft(pair); ring.rotate(p); ring, ring.copy()
        ring.remove(2); ring += [p]; twin = collections.deque(ring, maxlen=n); ring.clear(); twin
    """),
    "iterators": lines("""
        list(enumerate(items, p)), list(zip(items, more, range(n))), list(reversed(items))
        list(zip(items, more, strict=True))
        list(zip(*rows)), list(map(abs, items)), list(map(max, items, more)), list(filter(None, items))
        sum(items), sum(reals), sum(reals, r), sum(one > 1 for one in items), sum(rows, []), sum(a)
        any(items), all(items), any(one > p for one in items), all(one for one in pair)
        min(items), max(items, key=lambda one: -abs(one - p)), max(pairs), min(reals)
        max(items, default=None), next(iter(items), -1), next((one for one in items if one > p), None)
        sorted(items), sorted(reals, reverse=True), sorted(pairs, key=operator.itemgetter(0), reverse=b)
        pairs.sort(key=lambda one: one[1]); sorted(NAMES, reverse=True), pairs
        heapq.heapify(items); heapq.heappush(items, p); heapq.heappop(items), items
        items.sort(); bisect.insort_right(items, p); items
        items.sort(); bisect.bisect_left(items, q), bisect.bisect_right(items, q), items
        list(itertools.product(items[:3], pair)), list(itertools.product(range(n), repeat=2))
        list(itertools.combinations(items[:5], 2)), list(itertools.chain(items, pair))
        list(itertools.islice(itertools.count(p), n, k)), list(itertools.accumulate(reals))
        0 <= -time.perf_counter() + time.monotonic() < 60, 1e9 < time.time() < 1e10
        list(itertools.repeat(p, n)), list(itertools.islice(items, n))
    """),
    "dicts": lines("""
        table[p]
        table.get(p), table.get(q, x), p in table, len(table), table.get(float(p)), table.get(h)
        table[p] = q; table[r] = 1; table[pair] = word; table[None] = 0; table
        table.pop(p), table.pop(q, None), table
        del table[p * 3]; table, table.get(q * 3)
        table.setdefault(p, []), table.popitem(), table
        table.update({p: q}); table.update([(q, p)], a=1); table |= {9: 9}; table, table | {p: 0}
        list(table), list(table.keys()), list(table.values()), list(table.items()), sum(table.values())
        len(table.keys()), p in table.keys(), p in table.values(), (1, 2) in table.items()
        twin = table.copy(); table.clear(); twin, table, twin == table, twin != dict(twin)
        {one: one * one for one in items}, {**table, "p": p}, dict(zip(items, more)), dict(a=p, b=x)
        made = {one: 0 for one in range(n * 20)}; made[p] = 1; made.get(q), made.get(37), len(made)
        record["a"] += 1; record["c"] = word; record, dict(record), {**record}
        record[word or "a"]
        [record[key] * 2 for key in record], {key: one for key, one in record.items()}, record.copy()
        max(table, key=table.get), sorted(table.items(), key=lambda one: one[1])
        counts[p] += 1; counts[q], counts, counts.default_factory
        made = collections.defaultdict(list); made[p].append(q); made[p].append(n); made, made.copy()
        made = collections.Counter(items); made.update(more); made[p], made.most_common(2), made
        ordered[p] = q; ordered.move_to_end(2); ordered.popitem(last=b), ordered
        dict.fromkeys(items), dict.fromkeys([word, name], p), collections.OrderedDict.fromkeys(pairs, 0)
        collections.OrderedDict(a=p, b=q), collections.OrderedDict(table)
    """),
    "sets": lines("""
        members.add(p); members.add(q * 8); members.discard(n); members, p in members, len(members)
        members.remove(p); members
        members.pop(), members.pop(), members
        set(items), {p, q, n}, {0, 8, 16, 24, 1}, {one * 8 for one in items}, frozenset(items), set(table)
        members | others, members & others, members - others, members.copy()
        members.union(items), members.intersection(items), members.difference(items)
        members.update(items, others); members -= {0, 8}; members |= {p}; members
        members.difference_update(others); members.add(p); list(members)
        members <= others, members < others, members >= others, members > others, members == others, members != others
        members.issubset(items), members.issuperset(items), members.isdisjoint(others)
        cells.add(pair); cells.discard(spot); pair in cells, list(cells), sorted(cells)
        {r, t, 1.0, 1, True, 1e20}, {word, name, None}, {h, huge, i}, {Colour.RED, Colour(n % 3)}
        members.clear(); members.update(range(0, n * 400, 8)); members
    """),
    "strings": lines("""
        text.upper(), (text + "@AZ[`az{").lower(), (text + "@AZ[`az{").upper(), word.lower()
        word == name, word != "up", word < name, word >= name, len(word), word + name, bool(word)
        word.upper(), word.replace("u", "o"), "%s!" % word, word[:2], repr(word), "n" in word
        text == "item 3", text[p], text[p:q], "3" in text, text.startswith("item 1"), text.endswith("0")
        f"{text}: {p} {n:02d} {r:.2f} {b}", str(i), str(h), format(p, "+d"), str(None), str(text)
        "-".join([word, text]), "".join(str(one) for one in items), list(text), chr(n + 65), ord(text[0])
        letters[n % 2, k % 3] == b"H", bytes(letters[0, n % 3]) in b"GH", letters[1][0].decode()
        labels[n % 3], labels == "a", {"a": 1}.get(labels[n % 3]), str(labels[0]), bin(5), hex(9), ascii("a")
    """),
    "python's random": lines("""
        plain.random(), plain.uniform(r, t), plain.randint(p, 9), plain.randrange(1, 2**40, 7)
        plain.choice(items), plain.getrandbits(n * 12 + 1)
        plain.shuffle(items); items, plain.sample(range(100), n), plain.sample(items, 2)
        plain.gauss(0, 1), plain.gauss(r, 2), plain.gauss(), plain.normalvariate(0, 1), plain.expovariate(2)
        plain.choices(NAMES, weights=[1, 2, 3], k=n), plain.choices(items), plain.triangular(0, 2)
        sum(plain.random() for _ in range(700))
    """),
}
