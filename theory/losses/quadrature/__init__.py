"""The exact loss of isotropic softmax heads, as an integral."""
