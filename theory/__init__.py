"""Describe a predictor and a task, derive the loss, and find the best parameters.

`__init__.pyi` lists the names. Each is imported on first use, so that a program waits only for what it needs.
"""

import lazy_loader

__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = [x for x in _names if x not in ("published", "sparse", "symbols", "traces")]  # a star brings no module
