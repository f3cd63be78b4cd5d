"""Programs in Halide, under each of its two CPU autoschedulers.

Halide lists a tensor's dimensions from the innermost, the reverse of NumPy's order.
"""

import math
import os
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import halide as hl
import numpy as np

Func = Any
AUTOSCHEDULERS = ["Adams2019", "Mullapudi2016"]
WINDOW = [(r, s) for r in range(3) for s in range(3)]

w, x, y, z = (hl.Var(name) for name in "wxyz")


def define(indices: list[Any], value: Any) -> Func:
    func = hl.Func()
    func[indices] = value
    return func


def over(*extents: int) -> Any:
    return hl.RDom([(0, extent) for extent in extents])


def total(indices: list[Any], term: Any) -> Func:
    """As an update, since the autoschedulers cannot reach into hl.sum."""
    func = define(indices, hl.f32(0))
    func[indices] += term
    return func


def greatest(indices: list[Any], term: Any) -> Func:
    func = define(indices, hl.f32(-math.inf))
    func[indices] = hl.max(func[indices], term)
    return func


def extent(image: Any, dimension: int) -> int:
    return int(image.get().dim(dimension).extent())


def matmul(a: Any, b: Any) -> Any:
    k = over(extent(a, 0))
    return total([x, y], a[k.x, y] * b[x, k.x])[x, y]


def matmul_batch(a: Any, b: Any) -> Any:
    k = over(extent(a, 0))
    return total([x, y, z], a[k.x, y, z] * b[x, k.x, z])[x, y, z]


def linear_gelu(a: Any, b: Any, bias: Any) -> Any:
    h = matmul(a, b) + bias[x]
    return h / (1 + hl.exp(hl.f32(-1.5957691216) * (h + hl.f32(0.044715) * h * h * h)))


def conv(image: Any, weights: Any, bias: Any) -> Any:
    padded = hl.BoundaryConditions.constant_exterior(image, 0.0)
    r = over(extent(image, 0), 3, 3)
    term = padded[r.x, y + r.y - 1, z + r.z - 1, w] * weights[x, r.x, r.y, r.z]
    return hl.max(total([x, y, z, w], term)[x, y, z, w] + bias[x], 0)


def attention(q: Any, k: Any, v: Any, capped: bool = False) -> Any:
    d, j = over(extent(q, 0)), over(extent(q, 1))
    dot = total([x, y, z, w], q[d.x, y, z, w] * k[d.x, x, z, w])[x, y, z, w]
    dot /= hl.f32(math.sqrt(extent(q, 0)))
    if capped:
        dot = 30 - 60 / (1 + hl.exp(dot / 15)) - hl.f32(0.05) * (y - x)
    score = define([x, y, z, w], hl.select(x <= y, dot, hl.f32(-1e30)))
    top = greatest([y, z, w], score[j.x, y, z, w])
    e = define([x, y, z, w], hl.exp(hl.max(score[x, y, z, w] - top[y, z, w], -80)))
    mixed = total([x, y, z, w], e[j.x, y, z, w] * v[x, j.x, z, w])
    return mixed[x, y, z, w] / total([y, z, w], e[j.x, y, z, w])[y, z, w]


def nearest(points: Any, centres: Any) -> Any:
    d, c = over(extent(points, 0)), over(extent(centres, 1))
    norm = total([y], centres[d.x, y] * centres[d.x, y])
    dot = total([y, x], points[d.x, x] * centres[d.x, y])
    return hl.argmin(norm[c.x] - 2 * dot[c.x, x])[0]


def nbody(position: Any, mass: Any) -> Any:
    j = over(extent(mass, 0))
    d = [position[j.x, c] - position[x, c] for c in range(3)]
    r2 = d[0] * d[0] + d[1] * d[1] + d[2] * d[2] + hl.f32(0.01)
    pull = mass[j.x] / (r2 * hl.sqrt(r2))
    sums = define([x], (hl.f32(0), hl.f32(0), hl.f32(0)))
    sums[x] = tuple(sums[x][c] + pull * d[c] for c in range(3))
    return hl.mux(y, [sums[x][c] for c in range(3)])


def gemv(weights: Any, vector: Any) -> Any:
    # The autoschedulers do not vectorise along a reduction, so the lanes are spelled out.
    k, lane = over(extent(weights, 0) // 16), over(16)
    lanes = total([y, x], hl.f32(weights[16 * k.x + y, x]) * vector[16 * k.x + y])
    return total([x], lanes[lane.x, x])[x]


def softmax(rows: Any) -> Any:
    j = over(extent(rows, 0))
    e = define([x, y], hl.exp(rows[x, y] - greatest([y], rows[j.x, y])[y]))
    return e[x, y] / total([y], e[j.x, y])[y]


def add_layernorm(rows: Any, residual: Any, gain: Any, bias: Any) -> Any:
    n = extent(rows, 0)
    j = over(n)
    s = define([x, y], rows[x, y] + residual[x, y])
    d = define([x, y], s[x, y] - total([y], s[j.x, y])[y] / n)
    variance = total([y], d[j.x, y] * d[j.x, y])[y] / n
    return d[x, y] * define([y], 1 / hl.sqrt(variance + hl.f32(1e-5)))[y] * gain[x] + bias[x]


def harris(image: Any) -> Any:
    def box(value: Any) -> Any:
        func = define([x, y], value)
        return define([x, y], sum(func[x + s, y + r] for r, s in WINDOW))[x, y]

    # The autoschedulers round tiles up, and would read past the image.
    image = hl.BoundaryConditions.repeat_edge(image)
    taps = list(enumerate([1, 2, 1]))
    gx = define([x, y], sum(t * (image[x + 2, y + n] - image[x, y + n]) for n, t in taps) / 12)
    gy = define([x, y], sum(t * (image[x + n, y + 2] - image[x + n, y]) for n, t in taps) / 12)
    sxx, syy, sxy = box(gx[x, y] * gx[x, y]), box(gy[x, y] * gy[x, y]), box(gx[x, y] * gy[x, y])
    return sxx * syy - sxy * sxy - hl.f32(0.04) * (sxx + syy) * (sxx + syy)


def depthwise(image: Any, weights: Any, bias: Any) -> Any:
    padded = hl.BoundaryConditions.constant_exterior(image, 0.0)
    taps = (padded[x, y + s - 1, z + r - 1, w] * weights[x, s, r] for r, s in WINDOW)
    return hl.clamp(sum(taps) + bias[x], 0, 6)


def max_pool(image: Any) -> Any:
    return hl.max(*(image[2 * x + s, 2 * y + r, z, w] for r, s in WINDOW))


def integral_image(image: Any) -> Any:
    r, s = (hl.RDom([(1, extent(image, n) - 1)]).x for n in range(2))
    table = define([x, y], image[x, y])
    table[r, y] += table[r - 1, y]
    table[x, s] += table[x, s - 1]
    return table[x, y]


def embedding_bag(table: Any, ids: Any, weight: Any) -> Any:
    k = over(extent(ids, 0))
    row = hl.clamp(hl.i32(ids[k.x, y]), 0, extent(table, 1) - 1)
    return total([x, y], weight[k.x, y] * table[x, row])[x, y]


def histogram(values: Any) -> Any:
    # The autoschedulers do not share out a reduction, so its parts are spelled out.
    length = extent(values, 0) // 16
    k, part = over(length), over(16)
    parts = define([x, y], hl.i32(0))
    parts[hl.i32(values[length * y + k.x]), y] += 1
    return hl.sum(parts[x, part.x])


def batch_norm(rows: Any, gain: Any, bias: Any) -> Any:
    m = extent(rows, 1)
    i = over(m)
    d = define([x, y], rows[x, y] - total([x], rows[x, i.x])[x] / m)
    variance = total([x], d[x, i.x] * d[x, i.x])[x] / m
    return d[x, y] * define([x], gain[x] / hl.sqrt(variance + hl.f32(1e-5)))[x] + bias[x]


def matmul_int8(a: Any, b: Any) -> Any:
    k = over(extent(a, 0))
    columns = define([x, y], hl.i16(b[y, x]))
    sums = define([x, y], hl.i32(0))
    sums[x, y] += hl.i32(a[k.x, y]) * columns[x, k.x]
    return sums[x, y]


# Each gives the output's value at x, y, z, w.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "add_layernorm": add_layernorm,
    "attention": attention,
    "attention_softcap": lambda q, k, v: attention(q, k, v, capped=True),
    "batch_norm": batch_norm,
    "conv": conv,
    "cos_cos": lambda values: hl.cos(hl.cos(values[x])),
    "depthwise": depthwise,
    "embedding_bag": embedding_bag,
    "gemv": gemv,
    "gemv_int8": lambda weights, scale, vector: gemv(weights, vector) * scale[x],
    "harris": harris,
    "histogram": histogram,
    "integral_image": integral_image,
    "linear_gelu": linear_gelu,
    "matmul": matmul,
    "matmul_batch": matmul_batch,
    "matmul_int8": matmul_int8,
    "matmul_odd": matmul,
    "max_pool": max_pool,
    "nbody": nbody,
    "nearest": nearest,
    "softmax": softmax,
    "to_planes": lambda image, mean, gain: (hl.f32(image[z, x, y]) / 255 - mean[z]) * gain[z],
}


def start(threads: int) -> str:
    """Gives the version."""
    os.environ["HL_NUM_THREADS"] = str(threads)
    for name in AUTOSCHEDULERS:
        plugin = next(Path(hl.__file__).parent.rglob(f"libautoschedule_{name.lower()}.so"))
        hl.load_plugin(str(plugin))
    return "Halide " + version("halide")


def compiled(name: str, arrays: list[Any], shape: list[int], scheduler: str) -> Callable[[], Any]:
    images = []
    for array in arrays:
        buffer = hl.Buffer(array)
        image = hl.ImageParam(buffer.type(), array.ndim)
        image.set(buffer)
        image.set_estimates([(0, side) for side in reversed(array.shape)])
        for n, side in enumerate(reversed(array.shape)):
            image.dim(n).set_bounds(0, side)
        images.append(image)
    result = define([x, y, z, w][: len(shape)], FUNCTIONS[name](*images))
    result.set_estimates([(0, side) for side in reversed(shape)])

    pipeline, target = hl.Pipeline(result), hl.get_jit_target_from_environment()
    settings = {"parallelism": os.environ["HL_NUM_THREADS"]}
    pipeline.apply_autoscheduler(target, hl.AutoschedulerParams(scheduler, settings))
    function = pipeline.compile_to_callable(images, target)
    types = {"float32": np.float32, "int32": np.int32, "uint8": np.uint8}
    output = np.empty(shape, types[str(result.type())])
    buffers = [hl.Buffer(array) for array in [*arrays, output]]
    return lambda: function(*buffers) or output


def contenders(name: str, arrays: list[Any], shape: list[int]) -> dict[str, Callable[[], Any]]:
    if name not in FUNCTIONS:
        return {}
    return {f"Halide {each}": compiled(name, arrays, shape, each) for each in AUTOSCHEDULERS}
