"""Cluster points, and choose how many clusters to make."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances, pairwise_distances_argmin, silhouette_score

from tabmill.ranges import Between, Search
from tabmill.steps.methods.elbow import curve, elbow

Method = Literal["kmeans", "agglomerative"]
Count = Annotated[int, Between(1), Search(2, 20)] | Literal["elbow", "silhouette"]

MOST_POINTS = {"kmeans": 5_000, "agglomerative": 2_000}
"""Of more, a sample is clustered, and the rest join the nearest centre."""

POINTS_IN_A_SILHOUETTE = 1_000
"""A silhouette compares every pair of points, so it is taken on a sample."""

KMEANS_STARTS = 4


def cluster_points(
    points: np.ndarray, method: Method, k: int | str, max_k: int, rng: np.random.Generator
) -> tuple[np.ndarray, list[dict[str, Any]]]:
    """Each point's cluster, numbered from the largest, and the curves behind a chosen `k`."""
    drawn = np.sort(rng.permutation(len(points))[: MOST_POINTS[method]])
    sample = points[drawn]
    distinct = len(np.unique(sample.round(6), axis=0)) if sample.size else 1
    if distinct == 1:
        return np.zeros(len(points), np.intp), []
    cut = _cutter(sample, method, int(rng.integers(2**31)))
    if isinstance(k, str):
        tried = [cut(count) for count in range(1, min(max_k, distinct) + 1)]
        labels, curves = _best(sample, tried, k, rng)
    else:
        labels, curves = cut(min(k, distinct)), []
    if len(sample) < len(points):
        every = pairwise_distances_argmin(points, _centres(sample, labels))
        every[drawn] = labels
        labels = every
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels], curves


def _cutter(points: np.ndarray, method: Method, seed: int) -> Callable[[int], np.ndarray]:
    tree = linkage(points, "ward") if method == "agglomerative" else None

    def cut(count: int) -> np.ndarray:
        if tree is None:
            labels = KMeans(count, n_init=KMEANS_STARTS, random_state=seed).fit_predict(points)
        else:
            labels = fcluster(tree, count, "maxclust")
        return np.unique(labels, return_inverse=True)[1]

    return cut


def _centres(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.array([points[labels == label].mean(axis=0) for label in range(labels.max() + 1)])


def _best(
    points: np.ndarray, tried: list[np.ndarray], rule: str, rng: np.random.Generator
) -> tuple[np.ndarray, list[dict[str, Any]]]:
    counts = np.arange(1, len(tried) + 1)
    inertia = [((points - _centres(points, labels)[labels]) ** 2).sum() for labels in tried]
    some = rng.permutation(len(points))[:POINTS_IN_A_SILHOUETTE]
    distances = pairwise_distances(points[some])
    silhouettes = [_silhouette(distances, labels[some]) for labels in tried]
    best = elbow(counts, inertia) if rule == "elbow" else 1 + int(np.argmax(silhouettes[1:]))
    curves = [curve("inertia", counts, inertia, best)]
    return tried[best], [*curves, curve("silhouette", counts[1:], silhouettes[1:], best - 1)]


def _silhouette(distances: np.ndarray, labels: np.ndarray) -> float:
    if not 1 < len(np.unique(labels)) < len(labels):
        return 0.0
    return float(silhouette_score(distances, labels, metric="precomputed"))
