"""Made-up free text."""

import numpy as np
import pandas as pd


def reviews(rows, seed=0):
    """Ten words each, of which "great" adds two stars and "awful" takes two away."""
    rng = np.random.default_rng(seed)
    others = [first + second for first in ("te", "bo", "ca", "lo", "mi", "su", "pa") for second in "abcdefghijklmnop"]
    mood, price = rng.integers(3, size=rows), rng.normal(size=rows)
    words = np.c_[np.array(["awful", "fine", "great"])[mood], rng.choice(others, (rows, 9))]
    texts = [" ".join(rng.permutation(row)) for row in words]
    return pd.DataFrame({"price": price, "review": texts, "stars": 2 * (mood - 1) + price + rng.normal(0, 0.5, rows)})
