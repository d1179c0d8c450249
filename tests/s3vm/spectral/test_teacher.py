import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA
from sklearn.metrics.pairwise import rbf_kernel

from skadanorm._s3vm.sketch.prototypes import Prototypes
from skadanorm._s3vm.sketch.spacing import Spacing
from skadanorm._s3vm.spectral import candidates, evidence
from skadanorm._s3vm.spectral.evidence import OFFSET_VARIANCE, Targets
from skadanorm._s3vm.spectral.graph import Graph
from skadanorm._s3vm.spectral.self_training import class_proportions
from tests.s3vm import reference

RNG = np.random.default_rng(0)
X = RNG.normal(size=(80, 3)) * [3, 2, 1]
SHARES = np.full(80, 1 / 80)
CODES = np.digitize(X[-50:, 0], [-1, 1])
GEOMETRY = Spacing(Prototypes(X, np.ones(80), np.zeros(80), np.zeros(80, np.int32)))


def kernel_of(features):
    return candidates.from_matrix(rbf_kernel(features, gamma=0.2), SHARES)


def test_regression_and_left_out_scores_match_the_reference():
    kernel, targets = kernel_of(X), Targets.of(CODES, np.linspace(1, 3, 50), 3)

    def mean(kept):
        return reference.gp_mean(
            kernel.values.astype(float),
            30 + kept,
            targets.values[kept],
            0.2 / targets.weights[kept],
            OFFSET_VARIANCE,
        )

    everyone = np.arange(50)
    left_out = [mean(np.delete(everyone, row))[30 + row] for row in everyone]
    assert_allclose(evidence.regress(kernel, targets, 0.2), mean(everyone), atol=1e-3)
    assert_allclose(evidence.left_out_scores(kernel, targets, 0.2), left_out, atol=1e-3)


def test_mixing_raises_the_evidence_and_finds_the_relevant_kernel():
    kernels = [kernel_of(X[:, [column]]) for column in range(3)]
    targets = Targets.of(CODES, np.ones(50), 3)
    weights, noise = evidence.mix_kernels(kernels, np.ones(3), targets, None, None)

    def log_evidence(weights, noise):
        mixed = sum(
            w * k.values[30:, 30:] for w, k in zip(weights, kernels, strict=True)
        )
        return reference.log_evidence(mixed, targets.values, noise, OFFSET_VARIANCE)

    assert weights[0] > 0.8
    assert log_evidence(weights, noise) > log_evidence(np.ones(3) / 3, 0.1) + 5


def test_principal_components_are_those_of_pca():
    components, variances = candidates.principal_components(GEOMETRY, 80)
    pca = PCA().fit(X)
    found = np.abs(components) * np.sqrt(GEOMETRY.unit)
    assert_allclose(found, np.abs(pca.transform(X)), atol=1e-3)
    assert_allclose(
        variances, pca.explained_variance_ / pca.explained_variance_[0], 1e-4
    )


def test_the_cut_is_near_zero_along_a_gap_and_large_across_it():
    side = np.arange(80) % 2
    apart = X + 100 * side[:, np.newaxis]
    graph = Graph.of(candidates.distances_to_anchors(apart, 80), SHARES, 5)
    assert_allclose(graph.ties.sum(axis=1), 1)
    assert graph.cut(np.eye(2)[side]) < 0.002
    assert graph.cut(np.eye(2)[np.arange(80) // 40]) > 0.3


@pytest.mark.parametrize(
    ("counts", "low", "high"), [((6, 4), 0.5, 0.55), ((95, 5), 0.92, 0.95)]
)
def test_proportions_are_evened_only_as_far_as_chance_explains(counts, low, high):
    codes = np.repeat([0, 1], counts)
    assert low < class_proportions(Targets.of(codes, np.ones(len(codes)), 2))[0] < high
