"""Small convolutional networks: trained with PyTorch, kept as weights, run by ONNX Runtime."""
