"""TraceVAE's network: a graph VAE with one latent for structure and a second for latency."""

from typing import NamedTuple

import torch
from pydantic import Field, NonNegativeInt, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from tools.detectors.neural.base import LatencySettings
from tools.detectors.neural.graph_layers import Attention, Convolution, Trees, WeightedNorm
from tools.detectors.neural.layers import Flow, Gaussian, perceptron, standard_log_density

HEADS = 2
LAYERS = 4
LOWEST_LOG_DEVIATION = -7


class TraceVAESettings(LatencySettings):
    epochs: PositiveInt = 40
    latency_epochs: NonNegativeInt = 20
    batch_size: PositiveInt = 128
    decay_every: PositiveInt = 30
    embedding: PositiveInt = 40
    head_width: PositiveInt = 500
    hidden: PositiveInt = 500
    prior_hidden: PositiveInt = 250
    slot_width: PositiveInt = 40
    latent: int = Field(default=10, ge=2)
    flow_hidden: PositiveInt = 64
    draws: PositiveInt = 10
    max_slots: PositiveInt = 256


class Shapes(NamedTuple):
    """A batch of distinct trees, as they are and padded to N slots."""

    operation: Tensor
    trees: Trees
    slots: Trees
    slot_operation: Tensor  # 0 for padding, else the operation's number plus one
    node_count: Tensor


class StructureFit(NamedTuple):
    """Log-probabilities of what was observed."""

    node_count: Tensor
    adjacency: Tensor  # for each pair of slots in the upper triangle
    operations: Tensor  # for each slot


class Stack(nn.Module):
    def __init__(self, inputs: int, head_width: int) -> None:
        super().__init__()
        width = HEADS * head_width
        sizes = [inputs] + [width] * (LAYERS - 1)
        self.projections = nn.ModuleList(nn.Linear(size, width, bias=False) for size in sizes)
        self.attentions = nn.ModuleList(
            Attention(head_width, HEADS, undirected=True) for _ in sizes
        )
        self.norms = nn.ModuleList(WeightedNorm(width) for _ in sizes)

    def forward(self, features: Tensor, trees: Trees) -> Tensor:
        for project, attend, norm in zip(
            self.projections, self.attentions, self.norms, strict=True
        ):
            features = functional.leaky_relu(norm(attend(project(features), trees), trees))
        return features


class StructureVAE(nn.Module):
    def __init__(self, operations: int, slots: int, settings: TraceVAESettings) -> None:
        super().__init__()
        width, hidden, latent = HEADS * settings.head_width, settings.hidden, settings.latent
        self.slots = slots
        self.embedding = nn.Embedding(operations, settings.embedding)
        self.encoder = Stack(settings.embedding, settings.head_width)
        self.to_latent = nn.Linear(width, 2 * latent)
        self.flow = Flow(latent, settings.flow_hidden, blocks=5)
        self.to_count = perceptron(latent, hidden, slots + 1)
        self.to_slots = perceptron(latent, hidden, hidden, slots * settings.slot_width)
        # Dot products alone cannot be negative for most pairs of many slots, as a tree needs.
        self.edge_bias = nn.Parameter(-torch.tensor(2.0 * slots).log())
        self.decoder = Stack(settings.slot_width, settings.head_width)
        self.to_operation = Convolution(width, operations + 1)

    def posterior(self, shapes: Shapes) -> Gaussian:
        encoded = self.encoder(self.embedding(shapes.operation), shapes.trees)
        return _bounded(self.to_latent(shapes.trees.mean(encoded)))

    def log_prior(self, latent: Tensor) -> Tensor:
        mapped, log_determinant = self.flow(latent)
        result: Tensor = standard_log_density(mapped).sum(-1) + log_determinant
        return result

    def fit(self, latent: Tensor, shapes: Shapes) -> StructureFit:
        count, slots = len(latent), self.slots
        vectors = self.to_slots(latent).view(count, slots, -1)
        parent = (shapes.slots.parent % slots).view(count, 1, slots)
        sign = torch.where(torch.arange(slots)[:, None] == parent, 1.0, -1.0)
        upper = torch.ones(slots, slots).triu(1)
        decoded = self.decoder(vectors.flatten(0, 1), shapes.slots)
        logits = self.to_operation(decoded, shapes.slots)
        return StructureFit(
            node_count=_log_probability(self.to_count(latent), shapes.node_count),
            adjacency=(
                functional.logsigmoid(sign * (vectors @ vectors.mT + self.edge_bias)) * upper
            ).flatten(1),
            operations=_log_probability(logits, shapes.slot_operation).view(count, slots),
        )


class LatencyVAE(nn.Module):
    """It reads the embeddings and the structure's latent, but sends no gradient to them."""

    def __init__(self, settings: TraceVAESettings) -> None:
        super().__init__()
        width, latent, hidden = HEADS * settings.head_width, settings.latent, settings.prior_hidden
        self.encoder = Stack(settings.embedding + 1, settings.head_width)
        self.to_latent = nn.Linear(width, 2 * latent)
        self.to_prior = perceptron(latent, hidden, hidden, 2 * latent)
        self.decoder = Stack(latent + settings.embedding, settings.head_width)
        self.to_latency = Convolution(width, 2)

    def posterior(self, embedded: Tensor, latency: Tensor, trees: Trees) -> Gaussian:
        encoded = self.encoder(torch.cat([embedded.detach(), latency[:, None]], 1), trees)
        return _bounded(self.to_latent(trees.mean(encoded)))

    def prior(self, structure_latent: Tensor) -> Gaussian:
        return _bounded(self.to_prior(structure_latent.detach()))

    def predict(self, latent: Tensor, embedded: Tensor, trees: Trees) -> Gaussian:
        features = torch.cat([latent.index_select(0, trees.tree), embedded.detach()], 1)
        mean, log_deviation = self.to_latency(self.decoder(features, trees), trees).unbind(1)
        return Gaussian(mean, log_deviation.clamp(LOWEST_LOG_DEVIATION, 20).exp())


class TraceVAENetwork(nn.Module):
    scoring_noise: Tensor

    def __init__(self, operations: int, slots: int, settings: TraceVAESettings) -> None:
        super().__init__()
        self.structure = StructureVAE(operations, slots, settings)
        self.latency = LatencyVAE(settings)
        self.register_buffer("scoring_noise", torch.randn(2, settings.draws, 1, settings.latent))


def _bounded(parameters: Tensor) -> Gaussian:
    mean, log_deviation = parameters.chunk(2, -1)
    return Gaussian(mean, log_deviation.clamp(LOWEST_LOG_DEVIATION, 2).exp())


def _log_probability(logits: Tensor, classes: Tensor) -> Tensor:
    return -functional.cross_entropy(logits, classes, reduction="none")
