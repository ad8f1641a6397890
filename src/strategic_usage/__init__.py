"""Markets in which services retrain on whoever turns up, and users turn up wherever they are approved."""

import lazy_loader

__version__ = "0.3.0"

# Names load on first use, so that `--help` does not wait for Numba. They are listed in `__init__.pyi`.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
