"""A diagnosis in sentences, and the parts of its page."""
