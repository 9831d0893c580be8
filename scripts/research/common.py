"""The command line that the research scripts share."""

import argparse
from pathlib import Path


def options(script: str, description: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--out", default=Path(script).with_suffix(".png").name, help="where the figure goes")
    parser.add_argument("--small", action="store_true", help="a quick run")
    parser.add_argument("--course", metavar="ex5data1.mat", help="for scripts on the dam data (default: data like it)")
    return parser.parse_args()
