"""What stands in for ONNX Runtime's session. Its objects are read by their methods alone."""
