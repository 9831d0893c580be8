"""`load`."""

from os import PathLike

from jaxbv.results import storage
from jaxbv.results.model import Model


def load(path: str | PathLike[str]) -> Model:
    """Open a file that `Model.save` wrote. No code in it is run.

    Args:
        path: the file.

    Returns:
        The `Model`.

    Example:
        >>> jaxbv.fit(X, y).save("line.jaxbv")
        >>> model = jaxbv.load("line.jaxbv")
    """
    return storage.load(path)
