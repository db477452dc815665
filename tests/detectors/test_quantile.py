import numpy as np
import pytest

from tests.detectors.shop import checkout, names, span, traces
from tools.detectors.quantile import Quantile


def fitted(roots, **settings):
    normal = traces(*roots)
    return Quantile(**settings).fit(normal, validation=normal)


def test_self_time_scores_match_the_formula_for_each_callee():
    def call(callee, wire):
        return span("web/GET", 0, wire + 5, span(callee, 0, 5))

    detector = fitted([call("near", n) for n in range(101)] + [call("far", 500)] * 20)
    probe = traces(call("near", 248), call("far", 600))
    assert detector.score(probe).spans[probe.roots] == pytest.approx([198 / 99, 100 / 50])


def test_log_scores_back_off_from_path_to_edge_to_operation():
    def under(root, middle, duration):
        return span(root, 0, 900, span(middle, 0, 800, span("db", 0, duration)))

    roots = [under("a", "m", 9)] * 30 + [under("b", "m", 99)] * 40 + [under("c", "n", 499)] * 99
    detector = fitted([*roots, under("rare", "m", 0)], preset="reference")
    probe = traces(under("a", "m", 99), under("rare", "m", 99), under("c", "new", 499))
    assert detector.score(probe).spans[2::3] == pytest.approx([np.log(10) / 0.1, 0, 0])


def test_a_missing_call_is_found_though_every_path_is_known(trained):
    detector, probe = trained("Quantile"), traces(checkout(), checkout(skip_stock=True))
    assert detector.score(probe, "structure").anomalous.tolist() == [False, True]
    assert not detector.score(probe, "latency").anomalous.any()
    assert detector.differences(probe) == {1: (0, [], ["stock reserve"])}


def test_an_unexpected_call_is_named(trained):
    probe = traces(checkout(extra="ads/pick"))
    assert trained("Quantile").differences(probe)[0].unexpected == ["ads pick"]
    assert names(probe, trained("Quantile").score(probe).culprit) == ["pick"]


def test_a_wrapper_beside_the_slow_call_is_not_blamed():
    def request(delay):
        call = span("gate/send", 1, 20 + delay, span("db/read", 2, 18 + delay))
        return span("gate/in", 0, 24 + delay, span("gate/filter", 0, 23 + delay * 1.01), call)

    probe = traces(request(400))
    assert names(probe, fitted([request(0)] * 30).score(probe).culprit) == ["read"]
