"""A package, so that a node can be stopped as soon as its tests have run."""
