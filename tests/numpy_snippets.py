"""Snippets for NumPy, by topic."""

from python_snippets import lines

UNARY = """sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arctanh exp exp2 expm1 log log2 log10
log1p cbrt deg2rad rad2deg radians degrees sqrt floor ceil trunc rint negative positive absolute fabs
square isnan isinf isfinite logical_not sign reciprocal"""
BINARY = """add subtract multiply divide floor_divide remainder power maximum minimum fmod hypot
arctan2 logaddexp copysign logical_and logical_or logical_xor equal not_equal less less_equal greater
greater_equal"""

CASES = {
    "unary ufuncs": [
        f"np.{name}(v), np.{name}(narrow), np.{name}(r), np.{name}(f)" for name in UNARY.split()
    ],
    "binary ufuncs": [
        f"np.{name}(v, w), np.{name}(narrow, r), np.{name}(x, f)" for name in BINARY.split()
    ],
    "array operators": lines("""
        v + w, v - 1, 2 * narrow, narrow / a, ints / 2, ints // 3, ints % 3, -v, +v, abs(ints)
        narrow * d, narrow + f, ints * r, pixels + pixels, pixels * n, pixels / 255.0, pixels - 1.5
        pixels + p
        v ** 2, narrow ** 0.5, a ** -1, a ** 3, ints ** 2, 2 ** a, narrow ** r
        mask & (v > 0), mask | ~mask, mask ^ True, ints << 2, ints >> 1, mask + mask, mask * v
        np.bitwise_and(ints, 3), np.bitwise_or(ints, p), np.bitwise_xor(p, q), np.invert(ints)
        np.left_shift(ints, n), np.right_shift(ints, n), np.sign(ints), np.sqrt(ints * ints), np.abs(p)
        v == w, v != x, narrow < 0.1, ints >= p, pixels > -1, grid == 1, ints == [1, 2, 3, 4, 5]
        m + m2[0], m * m2[:, :1], cube - m, ints + (1, 2, 3, 4, 5), m.T + 1, ragged + ragged[:1]
        ragged + v
        a += e; a *= 2; a[1:] -= a[:-1]; narrow /= a; ints %= 3; a, narrow, ints
        ints += r if b else p; ints
        np.add(a, e, out=a); np.clip(e, 0, 1, out=e); a, e
        np.clip(v, -1, 1), np.clip(v, 0, x), np.clip(narrow, a, e), np.clip(ints, 0, 2), v.clip(min=0)
        np.clip(x, 0, 1), np.clip(p, 0, n), np.clip(f, -1.0, 1.0), np.clip(p, 0.5, None), np.clip(x, y, z)
        np.where(mask, v, 0), np.where(v > 0, 1, -1.5), np.where(b, narrow, r), np.where(b, p, q)
        np.round(v), np.round(v, 2), narrow.round(1), np.around(r, 3), np.round(p), f.round(1), d.clip(0, 1)
        np.nan_to_num(v), np.nan_to_num(f), np.nan_to_num(v, nan=1, posinf=2, neginf=3), np.nan_to_num(ints)
        np.isclose(v, w), np.isclose(x, y), np.allclose(a, a + 1e-9), np.isclose(ints, 1), np.isclose(narrow, 0, atol=1)
        np.array_equal(v, w), np.array_equal(ints, items), np.array_equal(pair, spot), p in ints, bool(ragged > 0)
    """),
    "making arrays": lines("""
        np.array(items), np.array(reals), np.array(rows), np.array(pairs), np.array(x), np.array(range(n))
        np.array([p, x]), np.array([f, g]), np.array([f, x]), np.array([b, c]), np.array([mixed, other])
        np.array([p, r, b, f], dtype=np.float32), np.array((r, p), int), np.array([p], "uint8")
        np.array([v, w]), np.array([[p, q], [n, r]]), np.array([*a, 1], np.float32), np.array(ring)
        np.array([items, more])
        np.asarray(v) is v, np.array(v) is v, np.asarray(ints, float), np.array(p, ndmin=2), np.asanyarray(p)
        np.ascontiguousarray(m.T), np.copy(m.T), m.T.copy(), np.fromiter(items, float), np.float32(items)
        v.astype(np.float32), a.astype(int), ints.astype(np.uint8), v.astype(bool), mask.astype("float32")
        np.zeros(n), np.zeros((n, 2), np.int8), np.ones([2, p]), np.full(3, x), np.full((2, 2), p, float)
        np.zeros_like(m), np.ones_like(ints, dtype=bool), np.full_like(narrow, r), np.empty(0), np.empty_like(ragged).shape
        np.eye(n), np.identity(2, int), np.arange(p), np.arange(p, q, -2), np.arange(n, dtype=np.float32)
        np.linspace(r, t + 9, n + 2), np.linspace(0, 1, 4, endpoint=False, dtype=np.float32)
        m.shape, m.ndim, m.size, m.dtype, len(ragged), np.shape(rows), np.ndim(p), np.size(m), np.isscalar(f)
        m.tolist(), list(v), tuple(ints), ragged.item(), m.item(n), m.item(1, 2), float(np.array(x))
        m.fill(x); np.copyto(a, e); m, a
        one, two, three = m; one + three
    """),
    "indexing": lines("""
        v[p], v[h]
        m[p, q], m[p][q], m[pair], grid[tuple(ints[:2])]
        v[p:q], v[::-1], v[q:p:-2], m[p], m[:, q], m[1:, :n], m[..., 1], m[None], m[:, None, 1], cube[1, :, ::2]
        v[mask], m[m > 0], m[mask[:3]], v[picks], m[picks], m[picks, picks], m[:, picks], v[[0, 2]], v[items[:1]]
        cube[:, picks % 3, 1], cube[0, :, picks], cube[picks % 2, :, picks], m[picks[:, None], [0, 1]]
        v[p] = x; ints[q] = r; narrow[0] = p; mask[1] = p; v, ints, narrow, mask
        pixels[0, 0] = p * 50; pixels
        m[p] = x; m[:, 1] = [1, 2, 3]; m[1:, 2:] = m2[:2, :2]; m[..., 0] += 1; m
        a[1:] = a[:-1]; e[:] = e[::-1]; a, e
        v[mask] = 0; m[m < 0] *= -1; a[picks] = r; grid[picks, picks] += 1; e[mask] = a[mask]; v, m, a, grid, e
        part = m[1]; part[0] = x; state.kept = m[:, 1]; m
        made = np.zeros((2, 3)); state.made, state.row = made, made[1]; made[1, 1] = x; 0
        v[p] = None; m[:n] = None; v, m
        np.concatenate([m.flat, m.T.flat]), m.T.flat[p], m.flat[n:], len(m.flat), m.flat.copy()
        np.take(v, picks), m.take([0, 1], axis=1), v.take(n % 5)
    """),
    "reductions": lines("""
        series.sum(), series32.sum(), np.sum(reals), ints.sum(), pixels.sum(), mask.sum(), v.sum(), ragged.sum()
        series[::2].sum(), series[::-1].sum(), series32.sum(dtype=float), np.sum([-0.0, -0.0]), np.sum(p)
        big.sum(), big.sum(0), big.sum(axis=1), big.T.sum(), big.T.sum(0), big.T.sum(1), big32.sum(-1, keepdims=True)
        big[1:, :7].sum(), big32[::2, 1:].sum(), big[:, ::2].sum(0), big[:, ::2].sum(1), big32.T[1:].sum()
        (big.T * 2).sum(), big[:, picks * 0].sum(), big.T.astype(np.float32).sum(1), cube.sum(1), big[::-1].sum()
        series.mean(), series32.mean(), np.mean(items), big32.mean(0), pixels.mean(axis=1), d.mean(), ragged.mean()
        series.std(), series32.std(), np.var(ints), big.std(0), big32.var(axis=1, ddof=1), np.std(reals)
        np.einsum("b,bj->j", a[:3], m), np.einsum("i,j->ij", a, e), np.einsum("ij,ij->ij", m, m2)
        np.average(a), np.average(a, weights=abs(e)), a.prod(), np.prod(pair), grid.prod(0), np.ptp(a)
        v.max(), v.min(), np.amax(m, 0), np.amin(grid, axis=1), np.max(items), ragged.max(), d.min(), d.max()
        v.argmax(), v.argmin(), np.argmax(grid), grid.argmin(1), np.argmax(mask), np.argmin(items)
        mask.any(), mask.all(), np.any(grid == 2, axis=0), np.all(v), np.count_nonzero(grid), np.count_nonzero(grid, 1)
        series32.cumsum(), np.cumsum(ints), m.cumsum(1), np.cumprod(a), mask.cumsum(), np.diff(v), np.diff(m, axis=0)
    """),
    "shaping": lines("""
        m.reshape(2, 6), m.reshape(-1), np.reshape(m, (4, -1)), m.T.reshape(-1), v[::2].reshape(3, 1), ragged.reshape(-1, 1)
        m.ravel(), m.T.ravel(), m.T.flatten(), np.ravel(rows), f.reshape(1), f.flatten(), f.ravel()
        m.ravel()[0] = 1; m.flatten()[1] = 2; m.T.ravel()[2] = 3; m.reshape(12)[3] = 4; m
        cube.T, cube.transpose(2, 0, 1), np.transpose(cube, (1, 0, 2)), cube.swapaxes(0, 1), np.moveaxis(cube, 0, -1)
        np.expand_dims(m, 1), m[None].squeeze(), np.squeeze(m[:1], 0), np.atleast_1d(p), np.atleast_2d(v)
        np.flip(m), np.flip(m, 1), np.flipud(m), np.fliplr(m), np.rot90(m, p), np.roll(v, p), np.roll(m, p, axis=1), np.roll(m, 1)
        np.concatenate([v, narrow, [p, x]]), np.concatenate((m, m2), axis=1), np.concatenate([m, v], axis=None)
        np.concatenate([ragged, ints], dtype=np.float32), np.concatenate([v for _ in range(n)]), np.concatenate([[p], items])
        np.stack([v, w]), np.stack([m, m2], -1), np.hstack([v, x]), np.vstack((m, m2[0]))
        np.column_stack([v, ints]), np.stack([a[:4], v[1:], m[0]], out=m) is m
        np.append(v, x), np.append(m, m2, 0), np.delete(v, p), np.delete(m, [0, 1], 1), np.insert(v, n, r)
        np.tile(v, n), np.tile(m, (2, 1)), np.repeat(v, 2), m.repeat(n, 0), np.pad(m, 1), np.pad(ints, (n, 1), constant_values=7)
        np.unravel_index(n, m.shape), np.ravel_multi_index(pair, (3, 3))
        grid.diagonal(), np.diag(grid), np.diag(v), np.trace(m), np.fliplr(grid).trace()
    """),
    "searching": lines("""
        np.nonzero(mask), np.where(grid == 1), np.argwhere(grid), np.flatnonzero(grid), mask.nonzero()[0]
        np.sort(a), np.sort(m), ties.argsort(), np.argsort(ties * 0.5), np.argsort(ties, kind="stable"), np.sort(v)
        a.sort(); a.searchsorted(r), np.searchsorted(a, e, side="right"), np.digitize(r, [-1, 0, 1])
        np.unique(ties), np.unique(grid, return_counts=True), np.bincount(ties, minlength=6), np.isin(grid, items)
        np.median(series), np.median(ints), np.median(series32), np.interp(r, [-1, 0, 2], [5, 1, 3.3])
        np.dot(a, e), a @ e, series.dot(series), series32 @ series32, np.dot(ints, ints), np.dot(narrow, a), np.dot(series[::2], series[::2])
        m @ m2.T, m @ a[:4], a[:3] @ m, np.dot(m, a[:4]), np.dot(a[:3], m), grid.dot(grid), np.matmul(big.T, big), np.dot(m, m2.reshape(4, 3))
        np.linalg.norm(series), np.linalg.norm(series32), np.linalg.norm(ints, 1), np.linalg.norm(m), np.linalg.norm(pair)
        np.linalg.norm(m, axis=1), np.linalg.norm(a, ord=np.inf), np.outer(a, ints), np.cross(a[:3], e[:3])
    """),
    "pandas": lines("""
        len(frame), frame.shape, frame.empty, "open" in frame, "x" in frame.columns, list(frame.columns), len(column)
        frame.loc[p, "close"], frame.at[n + 2, "volume"], frame.iloc[p, 1], frame.iat[n, 2], frame["open"][n + 2], frame.close.iloc[p]
        row = frame.iloc[p]; row["volume"], row.close, row.values, row.get("x", 0), len(row), row.iloc[0], row.tolist(), list(row)
        row = dated.iloc[n]; row["volume"], row["close"], row["flag"], row[features].values.astype(np.float32), "day" in row
        frame.loc[n + 2, features].values, dated.loc[n, features].astype(float).values, frame.loc[n + 2].to_numpy(np.float32)
        frame.loc[p:q, "open"].values, frame.loc[n : n + 2, features].values, frame.iloc[p:q].values, frame[n:].to_numpy(), frame.iloc[:n, 1:].values
        prices.values[n], prices.iloc[n : n + 3].values.flatten(), prices.iloc[1:].values.sum(), frame[features].iloc[n].values, frame.values.sum()
        window = frame["close"].iloc[n : n + 5]; window.mean(), window.std(), window.sum(), window.max(), window.min(), window.iloc[-1]
        column[n + 3], column.iloc[p], column.values[:2], column[1:3].tolist(), column.astype(np.float32).to_numpy(), list(column), column.mean()
        np.array(frame.iloc[n], np.float32), np.concatenate([prices.iloc[n], [r]]), np.append(column.iloc[:2], 1), np.asarray(prices)
        [frame.loc[n + 2, key] for key in features], np.array([dated.iloc[n][key] for key in features])
    """),
    "Generator": lines("""
        rng.random(), rng.random(n), rng.random((2, 2), np.float32), rng.uniform(), rng.uniform(r, t), rng.uniform(-a * a, 9, (2, 5))
        rng.integers(n), rng.integers(p, 9, size=3), rng.integers(2**40), rng.integers(0, n, endpoint=True), rng.integers([1, 2], [5, 9])
        rng.integers(9, size=n, dtype=np.int8), rng.integers(9, dtype=np.uint16), rng.integers(9, dtype=int), rng.integers(5, size=2, dtype=np.int32)
        rng.normal(), rng.normal(r, t), rng.normal(a, 2), rng.standard_normal(n), rng.standard_normal(dtype=np.float32), rng.lognormal(r, u)
        rng.exponential(t), rng.standard_exponential(2), rng.poisson(n * 7), rng.poisson([1, 20]), rng.laplace(r, u), rng.triangular(0, u, 1)
        rng.binomial(n * 40, u), rng.geometric(u), rng.gamma(u * 3, 2), rng.beta(u, 2, 3), rng.standard_t(4)
        rng.choice(n), rng.choice(items), rng.choice(a, 3), rng.choice([-1, 1]), rng.choice(pairs), rng.choice(4, (2, 2))
        rng.choice(3, p=[0.2, 0.3, 0.5]), rng.choice([4, 5], n, p=[u, 1 - u]), rng.choice(NAMES), rng.choice([Colour.RED, None])
        rng.choice(9, n, replace=False), rng.choice(a, replace=False), rng.choice(99, 50, False), rng.choice(20000, 500, False), rng.choice(5, None, False)
        rng.choice(4, 3, replace=False, p=[0.1, 0.6, 0.1, 0.2])
        rng.shuffle(items); rng.shuffle(m); rng.shuffle(a); items, m, a, rng.permutation(n), rng.permutation(more)
        made = np.random.default_rng(i); made.random(), made, np.random.default_rng(rng) is rng
    """),
    "RandomState": lines("""
        legacy.rand(), legacy.rand(2, n), legacy.random(), legacy.random_sample(2), legacy.uniform(r, t), legacy.rand(700).sum()
        legacy.randint(n), legacy.randint(p, 9, 4), legacy.randint(2**40), legacy.randint(9, size=3, dtype=np.uint8)
        legacy.randn(), legacy.randn(n), legacy.normal(r, t), legacy.standard_normal(), legacy.lognormal(r, u)
        legacy.exponential(t), legacy.standard_exponential(), legacy.poisson(n * 7), legacy.laplace(), legacy.triangular(0, u, 1)
        legacy.choice(n), legacy.choice(items, 2), legacy.choice([True, False]), legacy.choice(3, p=[0.2, 0.3, 0.5]), legacy.choice(NAMES)
        legacy.choice(9, n, replace=False), legacy.choice(4, 3, False, [0.1, 0.6, 0.1, 0.2]), legacy.choice(5, None, False)
        legacy.shuffle(items); legacy.shuffle(m); items, m, legacy.permutation(n)
    """),
}
