import numpy as np
import pytest
import torch

from tests.detectors.shop import checkout, span, traces
from tools.detectors.neural.multimodal_lstm import LSTMNetwork, LSTMSettings, MultimodalLSTM


@pytest.fixture
def network():
    torch.manual_seed(0)
    return LSTMNetwork(6, LSTMSettings()).requires_grad_(False)


@pytest.mark.parametrize("modality", [0, 1])
def test_a_change_in_either_modality_moves_both_predictions_of_later_steps_only(network, modality):
    inputs = [torch.tensor([[1, 2, 3, 4, 1]]), torch.rand(1, 5)]
    before = network(*inputs)
    inputs[modality][0, 2] += 1
    for old, new in zip(before, network(*inputs), strict=True):
        assert torch.equal(old[:, :3], new[:, :3])
        assert (old[:, 3:] != new[:, 3:]).all()


def test_an_unlikely_next_call_raises_the_structure_score(trained):
    probe = traces(checkout(), checkout(skip_stock=True))
    measures = trained("Multimodal_LSTM").measure(probe)
    usual, cut_short = measures.traces["structure"]
    assert not measures.unseen.any()
    assert cut_short > 10 * usual


def test_latency_scaling_and_the_rare_token():
    def request(duration, fixed=7, rare=None):
        return span("a", 0, duration, span("b", 0, fixed), *([span(rare)] if rare else []))

    roots = [request(10), request(30), request(20, rare="x"), request(20, rare="y")]
    normal = traces(*roots, *[request(20)] * 36)
    detector = MultimodalLSTM(epochs=1, rare_share=0.1).fit(normal)
    _, latency = detector.features(traces(request(15), request(50, 8, "new")).merged)
    assert latency.tolist() == [0.25, 1, 2, 6, 6]
    token, _ = detector.features(traces(*roots[2:]).merged)
    assert token[2] == token[5]
    assert len(np.unique(token)) == 3
