"""Families of models, each of which turns a subset's rows into a design."""
