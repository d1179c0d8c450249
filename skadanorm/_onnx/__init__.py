"""Converters for skl2onnx. Only `skadanorm.onnx.register` imports them."""
