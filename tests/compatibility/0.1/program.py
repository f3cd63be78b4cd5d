"""The Python API of release 0.1."""

import pickle

import numpy as np

import kiln

M, K, N = kiln.Size("M"), kiln.Size("K"), kiln.Size("N")
X, W = kiln.input("X", kiln.f32, [M, K]), kiln.constant_input("W", kiln.f32, [K, N])
i, j, k = kiln.Index("i", M), kiln.Index("j", N), kiln.Index("k", K)
H, Y, loss = kiln.Tensor("H"), kiln.Tensor("Y"), kiln.Tensor("loss")
H[i, j] = kiln.sum(k, X[i, k] * W[k, j])
Y[i, j] = kiln.where(j <= i, kiln.relu(H[i, j]), -1)
loss[()] = kiln.sum([i, j], H[i, j])
layer = kiln.Program([X, W], [Y])
assert kiln.parse(str(layer)) == layer == pickle.loads(pickle.dumps(layer))

schedule = kiln.Schedule()
schedule[H].block(k, kiln.one_of(2, kiln.whole)).tile(i, 2).stage(W, at=k)
assert kiln.parse_schedule(str(schedule)) == schedule

x, w = np.float32([[1, 2, 3], [4, 5, 6]]), np.float32([[1, 0], [0, 1], [1, 1]])
options = {"sizes": {M: 2, K: 3, "N": 2}, "schedule": schedule, "threads": 2}
best = kiln.tune(
    layer, "cpu", budget=0.3, inputs=[x, w], progress=lambda now: now.trials < 3, **options
)
assert best.trials > 0 and not best.faults and best.best_seconds > 0

kernel = kiln.compile(layer, cache=kiln.CacheOptions(mode="strict"), **options)
assert kernel.from_cache
y = kernel(x, w)
assert y.tolist() == [[4, -1], [10, 11]] and kernel(x, w, out=y) is y

bound = kiln.compile(kiln.Program([X, W], [kiln.softmax((X @ W) * 0, axis=-1)])).bind(w)
assert (bound(x, threads=1) == 0.5).all()
assert kiln.compile(kiln.Program([X, W], kiln.grad(loss, [X])))(x, w).tolist() == [[1, 1, 2]] * 2
assert kiln.explain(layer, measure=False, **options).groups

try:
    kernel(w, x)
except kiln.Error as error:
    assert error.code == kiln.ErrorCode.argument
else:
    raise AssertionError("the call was not refused")
