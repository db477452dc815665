import math

import numpy as np
import pytest
import torch
from torch.nn import functional

from tests.detectors.shop import checkout, checkouts, span, traces
from tools.detectors.neural.augmentation import MUTATIONS, VIEWS, draw_view, mutate, mutate_half
from tools.detectors.neural.deepwalk import deepwalk, random_walks
from tools.detectors.neural.trace_crl import contrastive_loss


def unit_deviation(found):
    return np.ones(len(found.parent))


@torch.no_grad()
def test_two_views_of_a_trace_are_closer_than_views_of_different_traces(trained, normal):
    detector, random = trained("TraceCRL"), np.random.default_rng(1)
    mixed = mutate_half(normal, unit_deviation, random)
    features, everything = detector.features(mixed), np.arange(len(mixed))
    views = [draw_view(mixed, kind, random) for kind in random.integers(5, size=(2, len(mixed)))]
    first, second = (
        functional.normalize(detector.network(detector.graphs(mixed, features, everything, view)))
        for view in views
    )
    similarity = first @ second.T
    assert similarity.diagonal().mean() > similarity.mean() + 0.1


@torch.no_grad()
def test_an_edge_feature_alone_moves_the_embedding(trained):
    plain, failed = trained("TraceCRL").embed(
        traces(span("ads/pick"), span("ads/pick", status=503))
    )
    assert np.abs(plain - failed).max() > 0.001


def test_there_is_no_decoder_and_training_took_no_labels(trained):
    detector = trained("TraceCRL")
    assert [name for name, _ in detector.network.named_children()] == ["convolutions", "projection"]
    assert detector.learned["support"].shape[1] == 20


def test_edge_features(trained):
    _, edges = trained("TraceCRL").features(
        traces(span("r", 0, 100, span("a", 20, 50, span("b", 25, 10), status=404)))
    )
    assert edges[1, 1:].tolist() == pytest.approx([0.5, 0.2, 0.7, 2, 0.8, 0, 0, 0, 1, 0])


def test_the_denominator_leaves_out_the_positive_pair():
    views = torch.eye(3)
    assert contrastive_loss(views, 7 * views, 0.2).item() == pytest.approx(math.log(2) - 5)


@pytest.mark.parametrize("name", MUTATIONS)
def test_each_mutation_changes_its_own_columns(name):
    before = checkouts(20)
    after = mutate(before, name, unit_deviation, np.random.default_rng(0))
    assert np.sign(len(after.parent) - len(before.parent)) == {"add": 1, "delete": -1}.get(name, 0)
    assert after.digest() != before.digest()
    assert (after.parent < 0).sum() == 20
    if name == "slow":
        added = (after.duration - before.duration)[before.roots].round()
        assert added.min() >= 3 and added.max() <= 19


@pytest.mark.parametrize(("name", "sizes"), [("cut", {5, 6}), ("subgraph", {2})])
def test_a_structural_view_keeps_one_connected_part(name, sizes):
    found = traces(*[checkout()] * 50)
    kept = draw_view(found, np.full(50, VIEWS.index(name)), np.random.default_rng(0)).kept
    tops = kept & ((found.parent < 0) | ~kept[found.parent])
    assert set(np.bincount(found.tree, kept)) == sizes
    assert set(np.bincount(found.tree, tops)) == {1}


def test_deepwalk_follows_directed_edges_and_groups_neighbours():
    edges, random = (
        np.array([[0, 1, 2, 3, 4, 5, 6], [1, 2, 0, 4, 5, 3, 7]]),
        np.random.default_rng(0),
    )
    walks = random_walks(edges, 8, random)
    assert walks[0, :4].tolist() == [0, 1, 2, 0]
    assert walks[6, :3].tolist() == [6, 7, -1]
    vectors = functional.normalize(torch.tensor(deepwalk(edges, 8, 20, random)))
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[4] + 0.3
