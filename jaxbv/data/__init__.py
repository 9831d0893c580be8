"""Rows that know their weights, groups, copies and time, the sources of their X, and the problem that they pose."""
