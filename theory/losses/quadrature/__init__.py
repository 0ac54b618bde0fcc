"""This package computes the exact loss of isotropic softmax heads, as an integral."""
