"""Arrays to matplotlib axes. Each function takes an `ax`, returns it, and never calls `show`."""
