"""The user's arrays, frames, targets and options, checked."""
