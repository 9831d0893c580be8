"""A grid as a user asks for it: its axes, its errors and scores, and its best cell."""
