"""Devices, compilation, chunks and progress."""
