import math

import numpy as np
import pytest
import torch
from torch.nn import functional

from tests.detectors.shop import checkout, span, traces
from tools.detectors.neural import trace_vae
from tools.detectors.neural.graph_layers import Attention, Convolution, Trees, WeightedNorm
from tools.detectors.neural.layers import Gaussian
from tools.detectors.neural.trace_vae import capped, corrected_latency, corrected_structure
from tools.detectors.neural.trace_vae_network import StructureFit


@torch.no_grad()
def test_latency_changes_the_second_latent_and_never_the_first(trained):
    detector, trees = trained("TraceVAE"), traces(checkout(), checkout(slow=50)).merged
    features, both = detector.features(trees), np.arange(2)
    first = detector.network.structure.posterior(detector.shapes(trees, features[0], both)).mean
    second = detector.network.latency.posterior(*detector.nodes(trees, features, both)).mean
    assert torch.allclose(first[0], first[1], atol=1e-5)
    assert (second[0] - second[1]).abs().max() > 0.01


def test_unlikely_edges_count_n_times_and_an_unlikely_size_n_squared():
    fit = StructureFit(
        node_count=torch.tensor([0.4, 0.6]).log(),
        adjacency=torch.tensor([[0.9, 0.2], [0.9, 0.6]]).log(),
        operations=torch.tensor([[0.1], [0.1]]).log(),
    )
    expected = [math.log(0.4**9 * 0.9 * 0.2**3 * 0.1), math.log(0.6 * 0.9 * 0.6 * 0.1)]
    assert corrected_structure(fit, slots=3).tolist() == pytest.approx(expected)


def test_latency_is_weighted_by_size_under_a_capped_deviation():
    predicted = Gaussian(torch.zeros(2), torch.tensor([1.0, 50.0]))
    trees = Trees.of(np.array([-1, 0]), np.array([0, 0]))
    _, total = corrected_latency(predicted, torch.tensor([1.0, 4.0]), torch.tensor(2.0), trees, 6)
    assert total.item() == pytest.approx(3 * (-0.5 - 2 - math.log(2) - math.log(2 * math.pi)))


def test_the_cap_keeps_the_order():
    assert capped(np.array([-5, 1e5, 1e5 * math.e])) == pytest.approx([-5, 1e5, 2e5])


@torch.no_grad()
def test_the_corrections_change_the_score_and_leave_the_loss_alone(trained, monkeypatch):
    detector, probe = trained("TraceVAE"), traces(checkout(skip_stock=True))

    def loss_and_score():
        noise, features = torch.Generator().manual_seed(0), detector.features(probe.merged)
        loss = detector.loss(probe.merged, features, np.array([0]), noise)
        return loss.item(), sum(detector.measure(probe).traces.values())[0]

    seen = [loss_and_score()]
    monkeypatch.setitem(detector.learned, "deviation_cap", detector.learned["deviation_cap"] / 9)
    seen.append(loss_and_score())
    monkeypatch.setattr(trace_vae, "corrected_structure", lambda fit, slots: fit.node_count)
    losses, scores = zip(*seen, loss_and_score(), strict=True)
    assert (len(set(losses)), len(set(scores))) == (1, 3)


def test_removing_a_subtree_raises_the_score(trained):
    measures = trained("TraceVAE").measure(traces(checkout(), checkout(skip_stock=True)))
    whole, cut = sum(measures.traces.values())
    assert cut > whole + 10
    assert not measures.unseen.any()


def dense_links(forest, undirected):
    links = torch.eye(len(forest.parent))
    child = np.flatnonzero(forest.parent >= 0)
    links[child, forest.parent[child]] = 1
    return torch.maximum(links, links.T) if undirected else links


@pytest.mark.parametrize("undirected", [True, False])
def test_attention_equals_the_dense_formula(undirected):
    torch.manual_seed(0)
    forest, layer = traces(checkout(), span("alone")), Attention(3, 2, undirected=undirected)
    features, heads = torch.randn(8, 6), []
    for values, source, target in zip(
        features.chunk(2, 1), layer.as_source, layer.as_target, strict=True
    ):
        affinity = functional.leaky_relu((values @ target)[:, None] + values @ source, 0.2)
        heads.append((affinity + dense_links(forest, undirected).log()).softmax(1) @ values)
    found = layer(features, Trees.of(forest.parent, forest.tree))
    assert torch.allclose(found, torch.cat(heads, 1), atol=1e-5)


def test_convolution_equals_the_dense_formula():
    forest, layer, features = traces(checkout()), Convolution(3, 2), torch.arange(21.0).view(7, 3)
    links = dense_links(forest, undirected=True)
    scale = links.sum(1).rsqrt()
    expected = layer.linear(scale[:, None] * links * scale @ features)
    assert torch.allclose(
        layer(features, Trees.of(forest.parent, forest.tree)), expected, atol=1e-4
    )


def test_weighted_statistics_equal_those_of_the_repeated_batch():
    features = torch.tensor([[1.0], [5.0]])
    trees = Trees.of(np.array([-1, -1]), np.arange(2), counts=np.array([3, 1]))
    repeated = functional.batch_norm(features[[0, 0, 0, 1]], None, None, training=True)
    assert torch.allclose(WeightedNorm(1)(features, trees), repeated[2:])
