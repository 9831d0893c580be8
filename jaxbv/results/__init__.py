"""What the public functions return, and how each is stored."""

from jaxbv.results import storage

storage.register()
