import numpy as np

from tests.detectors.shop import names, span, traces
from tools.detectors import edits
from tools.detectors.inject import inject_latency, inject_structure


def test_a_delay_reaches_ancestors_and_moves_only_the_calls_that_waited():
    before = traces(
        span(
            "r",
            0,
            99,
            span("a", 0, 30, span("x", 5, 20)),
            span("beside", 2, 40),
            span("after", 50, 9),
        )
    )
    after = edits.delay(before, np.array([4]), np.array([100.0]))
    assert names(after) == ["r", "a", "beside", "after", "x"]
    assert after.duration.tolist() == [199, 130, 40, 9, 120]
    assert after.offset.tolist() == [0, 0, 2, 150, 5]


def test_children_of_removed_spans_go_to_the_nearest_ancestor_left():
    chain = traces(span("r", 0, 9, span("a", 0, 9, span("b", 0, 9, span("c")))))
    left = edits.remove(chain, np.array([True, True, True, False]))
    assert (names(left), left.parent.tolist()) == (["r", "c"], [-1, 0])


def test_latency_faults_keep_the_shape_and_follow_the_seed(normal):
    slow, again, other = (
        inject_latency(normal, normal, np.random.default_rng(s)) for s in (0, 0, 1)
    )
    added = (slow.duration - normal.duration)[normal.roots] / np.median(
        normal.duration[normal.roots]
    )
    assert added.min() >= 1 and added.max() <= 10
    assert (slow.merged.shape_key == normal.merged.shape_key).all()
    assert slow.digest() == again.digest() != other.digest()


def test_structure_faults_are_of_three_kinds_and_never_a_normal_shape(normal):
    changed = inject_structure(normal, normal, np.random.default_rng(0))
    assert sorted(changed.trace_ids) == sorted(normal.trace_ids)
    assert not np.isin(changed.merged.shape_key, normal.merged.shape_key).any()
    sizes = dict(zip(normal.trace_ids, normal.sizes, strict=True))
    assert set(np.sign(changed.sizes - [sizes[each] for each in changed.trace_ids])) == {-1, 0, 1}
