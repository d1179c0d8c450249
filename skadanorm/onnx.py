"""Export fitted models to ONNX, to predict without Python. See :doc:`/onnx`."""

__all__ = ["register"]


def register() -> None:
    """Teach ``skl2onnx.to_onnx`` to convert this package's classifiers.

    It then takes both estimators, alone, in a pipeline or in a
    :class:`~skadanorm.model_selection.LabeledOnlyClassifier`, and the models of a pool
    and its reports. Calling this again does no harm.

    Raises
    ------
    ImportError
        If the extra ``onnx`` is not installed, or skl2onnx does not support the
        installed scikit-learn.

    Examples
    --------
    >>> import numpy as np
    >>> from skl2onnx import to_onnx
    >>> import skadanorm.onnx
    >>> from skadanorm import AdaNormLogisticClassifier
    >>> X = np.array([[-1.0], [1.0]])
    >>> model = AdaNormLogisticClassifier().fit(X, ["no", "yes"])
    >>> skadanorm.onnx.register()
    >>> exported = to_onnx(model, X[:1], target_opset=18, options={"zipmap": False})
    >>> [output.name for output in exported.graph.output]
    ['label', 'probabilities']
    """
    try:
        from skadanorm._onnx.converter import register_converters
    except ImportError as error:
        raise ImportError(
            f"Export to ONNX failed to load its libraries ({error}). For versions "
            'that work together: pip install "skadanorm[onnx]".'
        ) from error
    register_converters()
