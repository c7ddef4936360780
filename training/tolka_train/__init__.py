"""Making a model: training, compression and evaluation, on PyTorch."""
