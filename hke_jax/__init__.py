"""Learn an embedding and an expert's tree of concepts from few odd-one-out answers.

`__init__.pyi` lists the public names. They load on first use, which keeps start-up quick.
"""

import lazy_loader

__version__ = "0.3.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
