"""The numbers of a diagnosis: floor, parts, verdict, remedies, forecast and choice."""
