"""Eager PyTorch, on a GPU if there is one: chunks, work in place, and distances by matrix products."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from benchmarks.cases import BATCH, MARGIN, MU, SHORTLIST

_DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
# On a CPU, the fastest of 512, 2,048 and 8,192.
_CHUNK = 2048 if _DEVICE == "cpu" else 1 << 20


def _on_device(function: Callable[..., Any], *arrays: np.ndarray) -> Callable[[], Any]:
    tensors = [torch.as_tensor(np.ascontiguousarray(array), device=_DEVICE) for array in arrays]

    def work() -> Any:
        result = function(*tensors)
        if _DEVICE == "cuda":
            torch.cuda.synchronize()
        return result

    return work


def _entropies(embeddings: torch.Tensor, triplets: torch.Tensor) -> torch.Tensor:
    parts = []
    for columns in triplets.T.split(_CHUNK, dim=1):
        points = embeddings.index_select(0, columns.reshape(-1)).view(3, -1, embeddings.shape[1])
        parts.append(torch.linalg.vector_norm(points[1:].sub_(points[0]), dim=2))
    sides = torch.cat(parts, dim=1).square_().add_(MU)
    sides /= sides.sum(0)
    return -(sides * sides.log()).sum(0)


def entropy(embeddings: np.ndarray, triplets: np.ndarray) -> Callable[[], Any]:
    return _on_device(_entropies, embeddings, triplets)


def _gradient_distances(inputs: torch.Tensor, kernel: torch.Tensor) -> torch.Tensor:
    inputs = inputs[1:] - inputs[0]
    gaps = inputs @ kernel
    near, far = gaps.square().sum(2)
    p = (MU + far) / (2 * MU + near + far)
    weight = (p * (near - far).exp() - (1 - p) * (far - near).exp())[:, None]
    pulls = weight * gaps[0], -weight * gaps[1]
    mixed = (inputs[0] @ inputs[1].T).mul_(pulls[0] @ pulls[1].T)
    products = mixed + mixed.T
    for hidden, pull in zip(inputs, pulls, strict=True):
        products.addcmul_(hidden @ hidden.T, pull @ pull.T)
    lengths = products.diagonal().sqrt()
    lengths = torch.where(lengths > 0, lengths, 1)
    return products.div_(-lengths).div_(lengths[:, None]).add_(1)


def _distances(inputs: torch.Tensor, kernel: torch.Tensor, distance: str) -> torch.Tensor:
    if distance == "gradient":
        return _gradient_distances(inputs, kernel)
    i, j, k = inputs @ kernel
    if distance == "centroidal":
        return torch.cdist((i + j + k) / 3, (i + j + k) / 3)
    if distance == "euclidean":
        joined = torch.hstack([i, j, k])
        return torch.cdist(joined, joined).add_(torch.cdist(joined, torch.hstack([i, k, j]))).div_(2)
    directions = torch.nn.functional.normalize(j + k - 2 * i)
    return torch.cdist(i, i).add_(1).addmm_(directions, directions.T, alpha=-1)


def selection(
    hidden: np.ndarray, kernel: np.ndarray, triplets: np.ndarray, distance: str
) -> Callable[[], Any]:
    def select(hidden: torch.Tensor, kernel: torch.Tensor, triplets: torch.Tensor) -> torch.Tensor:
        entropies, rows = _entropies(hidden @ kernel, triplets).topk(SHORTLIST)
        rho = _distances(hidden[triplets[rows].T], kernel, distance).mul_(entropies).mul_(entropies[:, None])
        rho.fill_diagonal_(-torch.inf)
        chosen, nearest = [rho.amax(1).argmax().view(1)], torch.full_like(entropies, torch.inf)
        while len(chosen) < BATCH:
            torch.minimum(nearest, rho.index_select(0, chosen[-1])[0], out=nearest)
            chosen.append(nearest.argmax().view(1))
        return rows[torch.cat(chosen)]

    return _on_device(select, hidden, kernel, triplets)


def loss(pos1: np.ndarray, pos2: np.ndarray, neg: np.ndarray) -> Callable[[], Any]:
    def both(*points: torch.Tensor) -> tuple[torch.Tensor, ...]:
        a, b, odd = (each.requires_grad_() for each in points)
        needed = (a - b).square().sum(1) + MARGIN
        value = (
            (needed - (odd - a).square().sum(1)).relu() + (needed - (odd - b).square().sum(1)).relu()
        ).mean()
        return value.detach() / len(a), *torch.autograd.grad(value, points)

    return _on_device(both, pos1, pos2, neg)
