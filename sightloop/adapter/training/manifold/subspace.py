"""Linear views of features: principal components, the intrinsic dimension, and the geodesic flow kernel."""

import numpy as np
from scipy.linalg import svd
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors

_NEIGHBOURS = (10, 20)
_MOST_ESTIMATED = 1000


def principal_components(features: np.ndarray) -> PCA:
    return PCA(0.99, svd_solver="covariance_eigh" if 2 * len(features) > features.shape[1] else "full").fit(features)


def intrinsic_dimension(points: np.ndarray) -> float:
    """Levina and Bickel's maximum-likelihood estimate (NIPS 2004), averaged over 10 to 20 neighbours as they do."""
    points, (fewest, most) = np.unique(points, axis=0), _NEIGHBOURS
    asked = points[:: -(-len(points) // _MOST_ESTIMATED)]
    logs = np.log(NearestNeighbors(n_neighbors=most + 1).fit(points).kneighbors(asked)[0][:, 1:] + 1e-12)
    spreads = [(logs[:, k - 1 : k] - logs[:, : k - 1]).mean(axis=1) for k in range(fewest, most + 1)]
    return float(np.mean(1 / np.maximum(spreads, 1e-3)))


def geodesic_flow(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Gong et al. (CVPR 2012). From two (features, d) orthonormal bases, a (features, 2d) root of their kernel."""
    left, cosines, right = svd(source.T @ target)
    start, angles = source @ left, np.maximum(np.arccos(np.clip(cosines, -1, 1)), 1e-4)
    away = (target @ right.T - start * cosines) / np.sin(angles)
    # The flow is start·cos(tθ) + away·sin(tθ). Each pair of columns has a 2×2 kernel, and this is its Cholesky factor.
    sinc, cross = np.sinc(2 * angles / np.pi), np.sin(angles) ** 2 / angles
    first = np.sqrt(1 + sinc)
    second = np.sqrt(np.maximum(1 - sinc - (cross / first) ** 2, 0))
    return np.concatenate([start * first + away * cross / first, away * second], axis=1) / np.sqrt(2)
