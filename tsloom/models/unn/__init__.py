"""UNN: attention over the unordered points of a Gaussian-process draw."""
