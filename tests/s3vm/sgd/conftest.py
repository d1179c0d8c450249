import pytest

from skadanorm._s3vm.sgd import solver


@pytest.fixture
def every_step(monkeypatch):
    """Make the solver yield a state after each step."""
    monkeypatch.setattr(solver, "MIN_STRETCH_STEPS", 1)
    monkeypatch.setattr(solver, "N_STRETCHES", 10**9)
