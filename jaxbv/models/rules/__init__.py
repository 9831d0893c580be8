"""Rules of thumb for a series: its recent level, or the same season of the last cycles, with or without growth."""
