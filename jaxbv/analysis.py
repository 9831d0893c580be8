"""Pickles of format 1 import this name. It exists only to start their migration."""

from jaxbv.results.storage.migrations import format_1
from jaxbv.results.storage.migrations.format_2_results import read_format_2

format_1.install(__name__, read_format_2)
