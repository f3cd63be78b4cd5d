"""Schedules, explanations and the options of compile."""

import copy
import inspect
import json

import numpy as np
import pytest

import kiln
from support import MATMUL, refused


def test_every_verb_is_that_of_the_text_form():
    i, W = kiln.Index("i", 64), kiln.input("W", kiln.f32, [4])
    schedule = kiln.Schedule()
    assert schedule.empty
    schedule["A"].block(i, 32, 8).block("k", kiln.one_of(16, kiln.whole)).tile(1, 4)
    schedule["A"].order("k", i).parallel(i).vectorize("j").unroll("k", 2).split("k", 3)
    schedule["A"].stage(W, at=i, level=0, along="k").fuse_into("B", at=i, level=1)
    schedule["B"].serial().scalar().stage_once("X", along=i).read_in_place(W).in_memory()
    schedule["C"].inlined()
    schedule["D"].write_past_cache()
    schedule["E"].write_to_cache()
    assert schedule == kiln.parse_schedule("""kiln schedule 1
        A.fuse_into(B, at=i, level=1).split(k, 3).block(i, 32, 8).block(k, one_of(16, whole))
          .tile(1, 4).order(k, i).parallel(i).vectorize(j).unroll(k, 2)
          .stage(W, at=i, level=0, along=k)
        B.in_memory().serial().scalar().stage_once(X, along=i).read_in_place(W)
        C.inlined()
        D.write_past_cache()
        E.write_to_cache()
    """)


def test_a_copy_is_a_value_of_its_own():
    schedule = kiln.Schedule()
    schedule["Y"].tile("i", 2)
    other = copy.copy(schedule)
    other["Y"].tile("i", 4)
    assert "tile(i, 2)" in str(schedule) and other != schedule


def test_verbs_keep_their_schedule_alive():
    verbs = kiln.Schedule()["Y"]
    others = [kiln.Schedule() for _ in range(100)]
    verbs.tile("i", 2)
    assert all(other.empty for other in others)


def test_a_schedule_is_followed():
    program, schedule = kiln.parse(MATMUL), kiln.Schedule()
    schedule["Y"].block("k", 3).tile("i", 2).serial()
    x = np.arange(49, dtype=np.float32).reshape(7, 7)
    for given in (schedule, str(schedule)):
        kernel = kiln.compile(program, schedule=given)
        assert kernel.origin == "given" and "block(k, 3)" in str(kernel.schedule)
        np.testing.assert_array_equal(kernel(x, x), x @ x)


def test_schedule_errors_name_the_python_line():
    schedule = kiln.Schedule()
    schedule["Y"].tile("nowhere", 2)
    line = inspect.currentframe().f_lineno - 1
    with refused("schedule", f"^{__file__}:{line}:.*nowhere"):
        kiln.compile(kiln.parse(MATMUL), schedule=schedule)
    with refused("schedule", f"^{__file__}:{line + 5}:"):
        schedule["Y"].tile("i", 0)
    with pytest.raises(TypeError, match="a number in a schedule is an integer"):
        schedule["Y"].tile("i", 2.5)


def test_explain_takes_the_options_of_compile():
    program = kiln.parse(MATMUL)
    options = {"sizes": {"M": 8}, "typical_sizes": {"K": 16, "N": 24}, "threads": 1}
    explanation = kiln.explain(program, measure=False, **options)
    assert explanation.sizes == {"M": 8, "K": 16, "N": 24}
    assert explanation.schedule == kiln.compile(program, **options).schedule
    assert explanation.origin == "default" and explanation.workspace_bytes() >= 0
    assert "Y" in explanation.loops() and str(explanation)
    assert "fmla" in kiln.explain(program, target="neon", **options).assembly()
    assert "define " in explanation.source()


def test_explain_counts_and_measures():
    program, x = kiln.parse(MATMUL), np.ones((8, 8), np.float32)
    counted = kiln.explain(program, inputs=[x, x], measure=False)
    (group,) = counted.groups
    assert (group.name, group.tensors, group.why_apart) == ("Y", ["Y"], "")
    assert (group.operations, group.bytes) == (2 * 8**3, 3 * x.nbytes)
    assert group.intensity == group.operations / group.bytes
    assert counted.seconds is None and group.verdict is None
    assert json.loads(counted.to_json())["groups"][0]["name"] == "Y" and "<svg" in counted.to_html()

    measured = kiln.explain(program, inputs=[x, x])
    verdict = measured.groups[0].verdict
    assert measured.seconds > 0 and verdict.seconds > 0 and verdict.share > 0
    assert verdict.bound in str(measured) and isinstance(verdict.advice, list)


def test_strided_arguments_need_no_copy():
    program, x = kiln.parse(MATMUL), np.ones((64, 128), np.float32)[:, :64]
    dense, strided = kiln.compile(program), kiln.compile(program, strided=["X", "W"])
    assert strided.workspace_bytes(x, x) + 2 * x.nbytes <= dense.workspace_bytes(x, x)


def test_the_cache_is_where_it_is_asked_for(tmp_path, cache_file):
    program, path = kiln.parse(MATMUL), tmp_path / "other.db"
    assert not kiln.compile(program, cache=path).from_cache
    assert kiln.compile(program, cache=kiln.CacheOptions(path=str(path))).from_cache
    off = kiln.CacheOptions(path=path, mode="off")
    assert not kiln.compile(program, cache=off).from_cache
    with refused("argument", r"CacheOptions\(mode='off'\)"):
        kiln.compile(program, cache="off")
    assert kiln.CacheOptions(mode="read-write").mode == "read_write"
    assert not cache_file.exists()
