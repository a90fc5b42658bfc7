"""The rival: a labelling tool that shows one item at a time with five suggested names, and has no class list.

Each item is a sort of one, so the same virtual participant answers it and the same clock charges it. Its
constants were chosen on the tuning collections. It shares no code with the models that it is set against.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Float, Int
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import normalize

from hke_jax.hierarchy.labels import Label
from hke_jax.participants.virtual import VirtualParticipant
from hke_jax.screens.clock import Clock
from hke_jax.screens.kinds.sort import MOST_OFFERS, SORT
from hke_jax.screens.screen import Screen

Items = Int[np.ndarray, " items"]
Scores = Float[np.ndarray, "items names"]

_NEIGHBOURS, _CLUSTERS = 6, 100
_KERNEL_SHARPNESS, _RIDGE = 2.0, 0.15
_SELF_TRAINING_STEPS, _UNREAD_WEIGHT, _CENTRE_SHARPNESS = 3, 0.7, 25.0
# How many items like it an answer teaches about, while nothing has been read.
_REACH = 6.0
# How far an item whose name is on offer is preferred: the others are mostly outliers.
_EASE = 0.5
# The odds that a name was given to an item of one particular other concept.
_SLIP_ODDS = 0.02
_RECENT_FORECASTS, _FIRST_CALIBRATION = 300, (np.log(6), 0.7)
_LEAST_BATCH, _MOST_BATCH = 6, 30


class Suggester:
    """Kernel ridge regression on features that are smoothed over neighbours, plus self-trained centres."""

    def __init__(self, features: Float[np.ndarray, "items features"]) -> None:
        self._points = points = normalize(np.float32(features - features.mean(axis=0, dtype=np.float32)))
        size, nearest = len(points), min(_NEIGHBOURS + 1, len(points))
        links = kneighbors_graph(points, nearest, include_self=True).astype(np.float32)
        links += links.T
        self._popularity, self._mean_of_near = links.sum(axis=1).A1 / (2 * nearest), normalize(links, "l1")
        self._smooth = normalize(points + self._mean_of_near @ points)
        self._cluster = fcluster(linkage(self._smooth, "ward"), _CLUSTERS, "maxclust") - 1
        self.names: list[Label] = []
        # Each item's last name, and how many times in a row it got that.
        self._given, self._readings = np.full(size, -1), np.zeros(size, int)
        # The items as first read, the inverse of their kernel's Cholesky factor, and that times their rows.
        self._read, self._inverse = np.zeros(0, int), np.zeros((0, 0), np.float32)
        self._whitened = np.zeros((0, size), np.float32)
        self._scores = self._chances = np.zeros((size, 0), np.float32)
        self._forecasts: list[tuple[np.ndarray, int]] = []
        # Of the items read again, how many changed their name, and how many were expected to.
        self._second_readings, self._slip_chances = np.zeros(2), np.zeros(size)
        self._calibration = np.array(_FIRST_CALIBRATION)

    def labels(self) -> Items:
        """The name last given, or else the likeliest."""
        return np.where(self._given >= 0, self._given, self._scores.argmax(axis=1) if self.names else 0)

    def screen(self, item: int) -> Screen:
        offers = np.lexsort([-self._scores[item], np.arange(self._scores.shape[1]) != self._given[item]])[
            :MOST_OFFERS
        ]
        return Screen("sort", [item], offers=[[self.names[name] for name in offers]])

    def tell(self, item: int, label: Label) -> None:
        if label not in self.names:
            self.names.append(label)
        name = self.names.index(label)
        if self._given[item] < 0:
            self._forecasts.append((self._scores[item].copy(), name if name < self._scores.shape[1] else -1))
        else:
            self._second_readings += [name != self._given[item], self._slip_chances[item]]
        self._readings[item] = 1 + self._readings[item] * (self._given[item] == name)
        self._given[item] = name

    def learn(self) -> None:
        self._extend_factor(np.setdiff1d(np.flatnonzero(self._readings), self._read))
        given = np.eye(len(self.names), dtype=np.float32)[self._given[self._read]]
        likeness = self._points @ normalize(given.T @ self._points[self._read]).T
        for _ in range(_SELF_TRAINING_STEPS):
            shares = _UNREAD_WEIGHT * _chances(likeness, np.log(_CENTRE_SHARPNESS), 0.3)
            shares[self._read] = given
            likeness = self._points @ normalize(shares.T @ self._points).T
        weights = self._inverse @ given
        self._scores = likeness + self._whitened.T @ weights
        # An item that was read is scored without its own label, which shows a slip.
        residuals = self._inverse.T @ weights / np.einsum("ij,ij->j", self._inverse, self._inverse)[:, None]
        self._scores[self._read] = likeness[self._read] + given - residuals
        self._calibrate()
        self._chances = _chances(self._scores, *self._calibration)

    def choose(self, clock: Clock) -> Sequence[int]:
        """The middles of untouched clusters, and then doubt per second, spread out. A slip is a doubt too."""
        is_unread, sizes = self._readings == 0, np.bincount(self._cluster)
        untouched = np.flatnonzero(np.bincount(self._cluster, is_unread) == sizes)
        if len(untouched):
            largest = untouched[np.argsort(-sizes[untouched], kind="stable")[:4]]
            members = (np.flatnonzero(self._cluster == cluster) for cluster in largest)
            return [rows[np.argmax(self._smooth[rows] @ self._smooth[rows].sum(axis=0))] for rows in members]
        others = self._chances.sum(axis=1) - self._chances[np.arange(len(is_unread)), self._given]
        changed, doubted = self._second_readings
        slips = others * (_SLIP_ODDS * (changed + 1) / (doubted + 1)) ** self._readings
        self._slip_chances = slips / (slips + 1 - others + 1e-3)
        doubt = np.where(is_unread, 1 - self._chances.max(axis=1), self._slip_chances)
        offered = np.where(is_unread, np.sort(self._chances, axis=1)[:, -MOST_OFFERS:].sum(axis=1), 1)
        taught = _REACH * is_unread.mean() * is_unread * self._popularity * (self._mean_of_near @ doubt)
        seconds = clock.reading + clock.label + doubt * (clock.label + clock.pick)
        seconds += (1 - offered) * (clock.typing + (MOST_OFFERS - 2) * clock.label)
        worth, batch = doubt * (1 + taught) * offered**_EASE / seconds, []
        for _ in range(np.clip(len(self._read) // 20, _LEAST_BATCH, _MOST_BATCH)):
            batch.append(int(worth.argmax()))
            worth[worth > 0] *= 1 - self._kernel(batch[-1:])[0, worth > 0].clip(max=0.999)
            worth[batch[-1]] = -1
        return batch

    def _kernel(self, items: Sequence[int] | Items) -> Float[np.ndarray, "given items"]:
        return np.exp(_KERNEL_SHARPNESS * (self._smooth[items] @ self._smooth.T - 1))

    def _extend_factor(self, new: Items) -> None:
        known = self._whitened[:, new].T
        rest = self._kernel(new) - known @ self._whitened
        corner = cholesky(rest[:, new] + _RIDGE * np.eye(len(new), dtype=np.float32), lower=True)
        undo = solve_triangular(corner, np.eye(len(new), dtype=np.float32), lower=True)
        self._inverse = np.block(
            [[self._inverse, np.zeros_like(known.T)], [-undo @ known @ self._inverse, undo]]
        )
        self._whitened = np.r_[self._whitened, undo @ rest]
        self._read = np.r_[self._read, new]

    def _calibrate(self) -> None:
        """The sharpness, and the score of a name not yet given, that best foretold the latest answers."""
        recent = self._forecasts[-_RECENT_FORECASTS:]
        scores, rows = np.full((len(recent), len(self.names) + 1), -9.0), np.arange(len(recent))
        for row, (forecast, _) in zip(scores, recent, strict=True):
            row[: len(forecast)] = forecast

        def loss(calibration: np.ndarray) -> float:
            scores[:, -1] = calibration[1]
            logs = log_softmax(np.exp(calibration[0]) * scores, axis=1)[rows, [name for _, name in recent]]
            return float(5 * np.sum((calibration - _FIRST_CALIBRATION) ** 2) - logs.sum())

        self._calibration = minimize(loss, self._calibration, options={"maxiter": 3}).x


def _chances(scores: Scores, log_sharpness: float, unnamed: float) -> Scores:
    """What is missing from each row's sum is the chance of a name that nobody has given."""
    padded = np.pad(scores, [(0, 0), (0, 1)], constant_values=unnamed)
    return softmax(np.float32(np.exp(log_sharpness)) * padded, axis=1)[:, :-1]


def labelling_with_suggestions(
    features: Float[np.ndarray, "items features"],
    participant: VirtualParticipant,
    clock: Clock,
    minutes: Sequence[float],
    rng: np.random.Generator,
) -> Iterator[Items]:
    """Every item's label, as a number, after each of these ascending minutes."""
    suggester, seconds = Suggester(features), 0.0
    for limit in minutes:
        has_time = limit > 0
        while has_time:
            for item in suggester.choose(clock):
                [answer] = participant.answer_screens([screen := suggester.screen(item)], rng)
                if not (has_time := seconds + (cost := SORT.seconds(screen, clock, answer)) <= 60 * limit):
                    break
                suggester.tell(item, answer[0])
                seconds += cost
            if suggester.names:
                suggester.learn()
        yield suggester.labels()
