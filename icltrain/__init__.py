"""The PyTorch companion."""
