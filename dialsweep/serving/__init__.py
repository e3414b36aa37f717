"""The one file that predicts without dialsweep. An ONNX folder gets a copy of it."""
