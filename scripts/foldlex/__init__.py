"""Compare, search and map protein structures, and annotate their sequences.

The public names are listed in ``__init__.pyi`` and imported on first use, so that a command
pays only for the stages that it runs.
"""

import lazy_loader

from foldlex.core.caches import provide_kernel_cache

provide_kernel_cache()
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
