import numpy as np
import torch

from tools.detectors.registry import create_detector


def test_training_ignores_the_callers_grad_mode(normal):
    def scores():
        return create_detector("TraceCRL", epochs=1).fit(normal).score(normal).traces

    with torch.no_grad():
        inside = scores()
    assert np.allclose(inside, scores())
