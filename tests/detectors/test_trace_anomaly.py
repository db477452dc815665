"""TraceAnomaly, and CRISP, which shares its model."""

import numpy as np
import pytest
import torch

from tests.detectors.shop import names, span, traces
from tools.detectors.critical_path import critical_time
from tools.detectors.neural.crisp import CRISP
from tools.detectors.neural.layers import Flow
from tools.detectors.neural.trace_anomaly import ABSENT, TraceAnomaly


def test_one_dimension_for_each_ancestry_holding_the_longest_repeat():
    def request(*under_a, under_b=(10,)):
        calls = [
            span(caller, 0, 50, *(span("db", 0, duration) for duration in durations))
            for caller, durations in (("a", under_a), ("b", under_b))
        ]
        return span("r", 0, 99, *calls)

    normal = traces(*[request(10), request(20)] * 10)
    detector = TraceAnomaly(epochs=1, deviation_floor=0).fit(normal, validation=normal)
    assert detector.dimensions == 5
    vector = detector.vectors(traces(request(5, 30, 12, under_b=()))).toarray()[0] + ABSENT
    assert sorted(vector) == [-1, 0, 0, 0, (30 - 15) / 5]


def test_the_flow_inverts_and_its_log_determinant_matches_autograd():
    torch.manual_seed(0)
    flow = Flow(5, 8, blocks=3).double()
    flow(torch.randn(9, 5).double() * 3 + 1)
    for parameter in flow.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    point = torch.randn(5).double()
    mapped, log_determinant = flow(point)
    jacobian = torch.autograd.functional.jacobian(lambda values: flow(values)[0], point)
    assert torch.allclose(flow.inverse(mapped), point)
    assert torch.allclose(log_determinant, torch.linalg.slogdet(jacobian).logabsdet)


def critical(*children):
    found = traces(span("root", 0, 100, *children))
    nodes, values = CRISP().entries(found)
    return dict(zip(names(found.merged, nodes), values.round(3), strict=True))


@pytest.mark.parametrize("hidden", [10, 15])
def test_a_span_off_the_critical_path_changes_nothing(hidden):
    found = critical(span("A", 10, 30), span("B", 20, hidden), span("C", 50, 40))
    assert found == {"root": 30, "A": 30, "C": 40}


def test_children_are_trimmed_to_their_parent_or_discarded():
    assert critical(span("both", -10, 200)) == {"root": 0, "both": 100}
    assert critical(span("late", 80, 50), span("out", 120, 5, span("in", 90, 5))) == {
        "root": 80,
        "late": 20,
    }


def test_a_small_overlap_is_tolerated_unless_another_endpoint_lies_in_it():
    last = span("C", 50, 40)
    assert "A" in critical(span("A", 10, 40.5), last)
    assert "A" not in critical(span("A", 10, 41.5), last)
    assert "A" not in critical(span("A", 10, 40.5), span("B", 50.2, 20), last)


def test_repeats_of_a_path_are_summed():
    assert critical(span("A", 0, 10), span("A", 20, 15))["A"] == 25


@pytest.mark.parametrize("shape", [[], [[], []], [[[], [[]]], [], [[], [], []]]])
def test_without_overlaps_the_entries_sum_to_the_root_duration(shape):
    def laid_out(children, start):
        spans, end = [], start + 1
        for child in children:
            spans.append(laid_out(child, end))
            end += spans[-1][2] + 1
        return span("x", start, end - start, *spans)

    found = traces(laid_out(shape, 0))
    on_path, exclusive = critical_time(found)
    assert on_path.all()
    assert np.sum(exclusive) == found.duration[0]
