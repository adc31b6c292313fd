"""Downloads, stores and runs ONNX models."""
