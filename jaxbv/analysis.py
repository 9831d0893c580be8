"""Pickles of format 1 import this name. It exists only to start their migration."""

from jaxbv.results import format_1

format_1.install(__name__)
