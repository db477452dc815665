"""The training loop: progress, the time budget, and keeping the best weights."""

import math
import time
from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from tools.detectors.contract import Training
from tools.errors import InputError

GRADIENT_NORM = 10.0


@dataclass
class Trainer:
    network: nn.Module
    optimiser: torch.optim.Optimizer
    training: Training
    epochs: int
    rate: Callable[[int], float] = lambda epoch: 1.0  # a factor on the learning rate
    clip: Callable[[nn.Module], object] = lambda network: None

    def run(
        self,
        losses: Callable[[int], Iterable[Tensor]],
        judge: Callable[[int, float], float | None] = lambda epoch, loss: None,
    ) -> list[str]:
        """Take a step on each loss of each epoch, and return notes for the user.

        `judge` gets the epoch and its mean loss. The weights that it rates lowest are kept.
        """
        notes: list[str] = []
        best, kept = math.inf, None
        self._skipped = 0
        for epoch in range(self.epochs):
            for group in self.optimiser.param_groups:
                group["lr"] = self.optimiser.defaults["lr"] * self.rate(epoch)
            self.network.train()
            loss = self._epoch(losses(epoch))
            self.network.eval()
            if self.training.progress:
                self.training.progress(epoch + 1, self.epochs, loss)
            if self._out_of_time():
                notes.append(
                    f"Training reached its time budget in epoch {epoch + 1} of {self.epochs}."
                )
                break
            with torch.no_grad():
                rating = judge(epoch, loss)
            if rating is not None and rating <= best:
                best, kept = rating, deepcopy(self.network.state_dict())
        if kept is not None:
            self.network.load_state_dict(kept)
        if self._skipped:
            notes.append(f"{self._skipped} training steps were skipped: their loss overflowed.")
        return notes

    def _epoch(self, losses: Iterable[Tensor]) -> float:
        values = []
        for loss in losses:
            if not loss.isfinite():
                self._skipped += 1
                continue
            self.optimiser.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            self.clip(self.network)
            self.optimiser.step()
            values.append(loss.item())
            if self._out_of_time():
                break
        if not values:
            raise InputError("training diverged: lower the setting learning_rate")
        return sum(values) / len(values)

    def _out_of_time(self) -> bool:
        return time.monotonic() > self.training.deadline


def clip_together(network: nn.Module) -> None:
    nn.utils.clip_grad_norm_(network.parameters(), GRADIENT_NORM, foreach=True)


def clip_each(network: nn.Module) -> None:
    for parameter in network.parameters():
        if parameter.grad is not None:
            parameter.grad *= GRADIENT_NORM / parameter.grad.norm().clamp(min=GRADIENT_NORM)


def weight_penalty(network: nn.Module) -> Tensor:
    """The L2 term of the variational detectors, over the weight matrices."""
    squares = [weights.square().sum() for weights in network.parameters() if weights.dim() > 1]
    return 0.0001 * torch.stack(squares).sum()
