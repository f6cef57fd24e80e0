"""Models as ONNX graphs, which predict without TensorFlow."""
