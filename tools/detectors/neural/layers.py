"""Small building blocks: perceptrons, Gaussians and a normalising flow."""

import math
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


def perceptron(*widths: int) -> nn.Sequential:
    """Linear layers with a leaky ReLU between each two."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.LeakyReLU()]
    return nn.Sequential(*layers[:-1])


class Gaussian(NamedTuple):
    """Independent coordinates. Unlike torch's own, it takes its noise from the caller."""

    mean: Tensor
    deviation: Tensor

    def at(self, noise: Tensor) -> Tensor:
        return self.mean + self.deviation * noise

    def draw(self, generator: torch.Generator) -> Tensor:
        return self.at(torch.randn(self.mean.shape, generator=generator))

    def log_density(self, values: Tensor) -> Tensor:
        standard = (values - self.mean) / self.deviation
        return standard_log_density(standard) - self.deviation.log()

    def divergence_from_standard(self) -> Tensor:
        return (self.mean.square() + self.deviation.square() - 1) / 2 - self.deviation.log()


def standard_log_density(values: Tensor) -> Tensor:
    return -0.5 * values.square() - LOG_ROOT_TWO_PI


def log_mean_exp(values: Tensor) -> Tensor:
    """Over the first dimension, which holds the importance draws."""
    return values.logsumexp(0) - math.log(len(values))


class FlowBlock(nn.Module):
    """Activation normalisation, an affine coupling and an invertible linear map, as in Glow."""

    initialised: Tensor

    def __init__(self, size: int, hidden: int) -> None:
        super().__init__()
        self.halves = [size // 2, size - size // 2]
        self.shift = nn.Parameter(torch.zeros(size))
        self.log_scale = nn.Parameter(torch.zeros(size))
        self.register_buffer("initialised", torch.tensor(False))
        output = nn.Linear(hidden, 2 * self.halves[1])
        nn.init.zeros_(output.weight)
        nn.init.zeros_(output.bias)
        self.coupling = nn.Sequential(nn.Linear(self.halves[0], hidden), nn.LeakyReLU(), output)
        self.mixing = nn.Parameter(torch.linalg.qr(torch.randn(size, size)).Q.contiguous())

    def forward(self, values: Tensor) -> tuple[Tensor, Tensor]:
        if self.training and not self.initialised:
            self._normalise(values.detach().flatten(0, -2))
        kept, changed = torch.split((values + self.shift) * self.log_scale.exp(), self.halves, -1)
        shift, scale = self._coupling(kept)
        mixed = torch.cat([kept, (changed + shift) * scale], -1) @ self.mixing
        volume = self.log_scale.sum() + torch.linalg.slogdet(self.mixing).logabsdet
        return mixed, volume + scale.log().sum(-1)

    def inverse(self, values: Tensor) -> Tensor:
        kept, changed = (values @ torch.linalg.inv(self.mixing)).split(self.halves, -1)
        shift, scale = self._coupling(kept)
        return torch.cat([kept, changed / scale - shift], -1) / self.log_scale.exp() - self.shift

    def _coupling(self, kept: Tensor) -> tuple[Tensor, Tensor]:
        shift, gate = self.coupling(kept).chunk(2, -1)
        return shift, torch.sigmoid(gate.clamp(min=-12) + 2)

    def _normalise(self, batch: Tensor) -> None:
        """The first batch leaves this step with mean 0 and variance 1."""
        self.initialised.fill_(True)
        if len(batch) > 1:
            self.shift.data.copy_(-batch.mean(0))
            self.log_scale.data.copy_(-batch.std(0).clamp(min=0.1).log())


class Flow(nn.Module):
    def __init__(self, size: int, hidden: int, blocks: int) -> None:
        super().__init__()
        self.steps = [FlowBlock(size, hidden) for _ in range(blocks)]
        self.blocks = nn.ModuleList(self.steps)

    def forward(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """The mapped values, and the log-determinant of the map's Jacobian at each."""
        total = values.new_zeros(values.shape[:-1])
        for block in self.steps:
            values, log_determinant = block(values)
            total = total + log_determinant
        return values, total

    def inverse(self, values: Tensor) -> Tensor:
        for block in reversed(self.steps):
            values = block.inverse(values)
        return values
