import math

import numpy as np
import pytest
import torch

from tests.detectors.shop import checkouts, span, traces
from tools.detectors.neural.name_vectors import bert_vectors, hashed_vectors, words
from tools.detectors.neural.pu_trace_ad import PUTraceAD, non_negative_risk


def logits(*probabilities):
    return torch.tensor([math.log(p / (1 - p)) for p in probabilities])


def test_both_branches_of_the_risk():
    ordinary = non_negative_risk(logits(0.8), logits(0.5, 0.3), prior=0.25)
    assert ordinary.item() == pytest.approx(0.25 * 0.2 + (0.4 - 0.25 * 0.8))
    overfitted = non_negative_risk(logits(0.8), logits(0.1, 0.2), prior=0.25)
    assert overfitted.item() == pytest.approx(0.25 * 0.8 - 0.15)


def test_anomalies_hidden_among_the_unlabelled_still_outrank_normals():
    normal, anomalies = checkouts(150, seed=0), checkouts(55, slow=200)
    detector = PUTraceAD(epochs=3, labelled_share=0.02, learning_rate=0.01)
    detector.fit(normal, anomalies=anomalies)
    assert detector.score(anomalies).traces.min() > detector.score(normal).traces.max()
    assert not any("injected" in note for note in detector.notes)


def test_without_labels_it_says_that_it_injects(trained):
    assert "trained on injected ones" in trained("PUTraceAD").notes[0]


@torch.no_grad()
def test_rewiring_parents_changes_the_logit(trained):
    detector = trained("PUTraceAD")
    a, b, x = "cart/get", "pay/charge", span("db/read")
    one = traces(span("r", 0, 10, span(a, 0, 10, x), span(b)))
    other = traces(span("r", 0, 10, span(a), span(b, 0, 10, x)))
    same_features, batch = detector.features(one), np.array([0])
    first, second = (detector.network(found, same_features, batch) for found in (one, other))
    assert first != second


def test_similar_names_get_similar_vectors():
    assert words("getHTTPOrder_v2/{id}") == ["get", "http", "order", "v", "2", "id"]
    known, unseen, unrelated = hashed_vectors(["getOrder", "getOrders", "ping"], 256)
    assert known @ unseen > known @ unrelated + 100


@pytest.mark.live
def test_bert_names(normal):
    model = "google-bert/bert-base-uncased"
    assert bert_vectors(["getOrder", "ping"], model).shape == (2, 768)
    detector = PUTraceAD(bert=model, epochs=10).fit(normal)
    assert detector.score(checkouts(9, slow=300)).anomalous.all()
