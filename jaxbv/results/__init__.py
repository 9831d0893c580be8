"""What the public functions return, and how each is stored."""

from jaxbv.results import kinds, storage

storage.register(kinds.KINDS)
