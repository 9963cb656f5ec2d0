"""The quantizer's hot loops. They are compiled, never imported at run time."""
