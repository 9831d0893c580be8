"""Words, tables and figures to one self-contained page."""
