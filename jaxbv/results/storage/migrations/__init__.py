"""From each earlier format to the next, on plain values. A file here names the format that it reads."""
