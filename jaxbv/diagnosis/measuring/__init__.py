"""What fits models for a diagnosis. The files above only read what these measure."""
