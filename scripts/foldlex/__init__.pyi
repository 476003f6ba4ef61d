from .errors import InputError as InputError
from .structures.collection import Structures as Structures

__version__: str
