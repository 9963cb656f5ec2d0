"""The engine's hot loops. Only `layout` is imported at run time; the rest is compiled."""

KERNELS = "vqtools.engine.kernels.steps"
