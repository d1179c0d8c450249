import os
import signal
from importlib.util import find_spec

# SciPy reads this on import; without it scikit-learn skips its array API check.
os.environ["SCIPY_ARRAY_API"] = "1"
os.environ["MPLBACKEND"] = "Agg"
# The test processes already fill the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")

from hypothesis import HealthCheck, settings

# A run in the background inherits an ignored SIGINT, and Ctrl-C tests would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=20,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

# The onnx extra holds scikit-learn back, so the test extra does not bring it.
NEED_ONNX = ["tests/onnx", "skadanorm/_onnx", "skadanorm/onnx.py", "doc/onnx.rst"]
HAS_ONNX = all(map(find_spec, ["skl2onnx", "onnxruntime"]))


def pytest_configure(config):
    if not HAS_ONNX:
        left_out = [str(config.rootpath / path) for path in NEED_ONNX]
        config.option.ignore = [*(config.option.ignore or ()), *left_out]


def pytest_report_header():
    return [] if HAS_ONNX else ['ONNX is left out; to test it: pip install ".[onnx]"']
