"""Export fitted models to ONNX, to predict without Python. See :doc:`/onnx`."""

__all__ = ["register"]


def register() -> None:
    """Teach ``skl2onnx.to_onnx`` to convert this package's classifiers.

    It then takes both estimators, alone, in a pipeline or in a
    :class:`~skadanorm.model_selection.LabeledOnlyClassifier`. Calling this again does
    no harm.

    Raises
    ------
    ImportError
        If the extra ``onnx`` is not installed, or skl2onnx does not support the
        installed scikit-learn.
    """
    try:
        from skadanorm._onnx.converter import register_converters
    except ImportError as error:
        raise ImportError(
            f"Export to ONNX failed to load its libraries ({error}). For versions "
            'that work together: pip install "skadanorm[onnx]".'
        ) from error
    register_converters()
