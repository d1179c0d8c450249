import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from skadanorm import AdaNormLogisticClassifier


@pytest.mark.filterwarnings("error::sklearn.exceptions.SkipTestWarning")
@pytest.mark.filterwarnings("ignore:.*not linearly separable")
@parametrize_with_checks(
    [
        AdaNormLogisticClassifier(),
        AdaNormLogisticClassifier(loss="exponential", standardize=True, batch_size=4),
        AdaNormLogisticClassifier(eta0=1.0, average=False, bootstrap=True, alpha=1e-4),
        AdaNormLogisticClassifier(refine_margin=True, half_life=1000),
        AdaNormLogisticClassifier(early_stopping=True, gradient_noise=0.01),
        AdaNormLogisticClassifier(alpha=0.0, standardize=False),
        AdaNormLogisticClassifier(alpha=1e-3, l1_ratio=0.5),
    ]
)
def test_scikit_learn_check(estimator, check):
    check(estimator)
