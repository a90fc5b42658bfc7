"""The papers' formulas, one triplet at a time, in float64 NumPy. Nothing here comes from the package."""

import itertools

import numpy as np
from numpy.linalg import norm

MU = 1e-6


def d(a, b, squared):
    return norm(a - b) ** (2 if squared else 1)


def triplet_loss(anchor, near, far, margin, squared):
    return max(d(anchor, near, squared) - d(anchor, far, squared) + margin, 0)


def dual_triplet_loss(pos1, pos2, neg, margin, squared):
    return sum(max(d(pos1, pos2, squared) - d(neg, pos, squared) + margin, 0) for pos in (pos1, pos2))


def exponential_loss(anchor, near, far, squared):
    return np.exp(-(d(anchor, far, squared) - d(anchor, near, squared)))


def adaptive_margin(centroids, base, gain, squared):
    gaps = [d(a, b, squared) for a, b in itertools.combinations(centroids, 2)]
    return base + gain * np.mean(gaps or [0])


def triplet_probability(i, j, k, squared, mu=MU):
    return (mu + d(i, k, squared)) / (2 * mu + d(i, k, squared) + d(i, j, squared))


def triplet_entropy(i, j, k, squared, mu=MU):
    p = triplet_probability(i, j, k, squared, mu)
    return -p * np.log(p) - (1 - p) * np.log(1 - p)


def odd_one_out_probabilities(a, b, c, squared, mu=MU):
    weights = np.array([1 / (mu + d(*pair, squared)) for pair in ((b, c), (a, c), (a, b))])
    return weights / weights.sum()


def odd_one_out_entropy(a, b, c, squared, mu=MU):
    return -sum(p * np.log(p) for p in odd_one_out_probabilities(a, b, c, squared, mu))


def cosine_distance(a, b):
    return 1 - a @ b / (norm(a) * norm(b))


def centroidal_distance(t, u, anchored):
    return norm(t.mean(axis=0) - u.mean(axis=0))


def euclidean_distance(t, u, anchored):
    orders = [(0, 1, 2), (0, 2, 1)] if anchored else itertools.permutations(range(3))
    return np.mean([norm(np.ravel(t[list(order)] - u)) for order in orders])


def oriented_distance(t, u, anchored):
    if anchored:
        return norm(t[0] - u[0]) + cosine_distance(t[1] + t[2] - 2 * t[0], u[1] + u[2] - 2 * u[0])
    turns = itertools.product(range(3), repeat=2)
    return np.mean([oriented_distance(np.roll(t, i, 0), np.roll(u, j, 0), True) for i, j in turns])


def expected_gradient(hidden, kernel, squared, anchored):
    """For one triplet's `hidden [3, H]`, by the chain rule."""
    points = hidden @ kernel

    def distance_gradient(i, j):
        gap = points[i] - points[j]
        return np.outer(hidden[i] - hidden[j], 2 * gap if squared else gap / norm(gap)).ravel()

    def loss_gradient(i, j, k):
        loss = exponential_loss(*points[[i, j, k]], squared)
        return loss * (distance_gradient(i, j) - distance_gradient(i, k))

    if anchored:
        p = triplet_probability(*points, squared)
        return p * loss_gradient(0, 1, 2) + (1 - p) * loss_gradient(0, 2, 1)
    p = odd_one_out_probabilities(*points, squared)
    return sum(p[k] * loss_gradient(i, j, k) for i, j, k in itertools.permutations(range(3)))


def pairwise(distance, rows, **options):
    return np.array([[distance(t, u, **options) for u in rows] for t in rows])


def farthest_points(rho, size):
    points = range(len(rho))
    chosen = list(max(itertools.combinations(points, 2), key=lambda pair: rho[pair]))
    while len(chosen) < size:
        chosen.append(max((t for t in points if t not in chosen), key=lambda t: rho[t, chosen].min()))
    return chosen[:size]


def dirichlet_belief(embeddings, clusters, question, answers, squared):
    similar = []
    for answer in answers:
        matchings = [
            (sum(d(*embeddings[[q, a]], squared) for q, a in zip(question, order, strict=True)), order)
            for order in itertools.permutations(answer)
            if np.array_equal(clusters[question], clusters[list(order)])
        ]
        if matchings:
            gap, order = min(matchings)
            similar.append((gap, order.index(answer[2])))
    concentration = np.ones(3)
    for gap, odd in similar:
        concentration[odd] += 10 ** (-gap / max(similar)[0]) if gap else 1
    return concentration
