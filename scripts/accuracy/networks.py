"""Measure the verdicts on a network against known truth: python scripts/accuracy/networks.py [--first SEED]"""

import argparse
import warnings
from collections import Counter
from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
from simulated import true_verdict

import jaxbv

INPUTS, STEPS, RATE = 4, 300, 0.02
ROWS, WIDTHS, LAMS = (100, 250), (1, 4, 32), (0.01, 1.0, 100.0)
SETS, TEST_ROWS = 12, 2000  # fresh training sets behind each true figure, and the rows that score them
FOLD_SHARE = 4 / 5  # a diagnosis speaks of a fit to one of its five training folds
MODELS_TRIED = 3
NET = jaxbv.mlp()
SIGNALS = (
    lambda t, u: t + u / 2,
    lambda t, u: np.sin(1.5 * t) + u / 3,
    lambda t, u: t * u,
    lambda t, u: np.abs(t),
    lambda t, u: np.tanh(2 * t),
    lambda t, u: np.exp(-(t**2)) + u / 4,
)


@dataclass
class World:
    """A distribution of rows, drawn from `seed`."""

    seed: int
    classes: bool

    def __post_init__(self) -> None:
        rng = self.rng = np.random.default_rng([self.seed, self.classes])
        self.rows, self.shape = int(rng.choice(ROWS)), SIGNALS[rng.integers(len(SIGNALS))]
        self.directions = np.linalg.qr(rng.normal(size=(INPUTS, 2)))[0]
        self.noise, self.strength = 10 ** rng.uniform(-0.7, 0.3), rng.uniform(1, 4)
        self.test = rng.normal(size=(TEST_ROWS, INPUTS))

    def signal(self, x: np.ndarray) -> np.ndarray:
        raw, usual = (self.shape(*(rows @ self.directions).T) for rows in (x, self.test))
        return (raw - usual.mean()) / usual.std() * (self.strength if self.classes else 1)

    def draw(self, rows: int) -> tuple[np.ndarray, np.ndarray]:
        x = self.rng.normal(size=(rows, INPUTS))
        if self.classes:
            return x, (self.rng.logistic(size=rows) < self.signal(x)).astype(float)
        return x, self.signal(x) + self.noise * self.rng.normal(size=rows)

    def expected_loss(self, prediction: np.ndarray) -> float:
        f = self.signal(self.test)
        if self.classes:
            return np.mean(np.logaddexp(0, prediction) - prediction / (1 + np.exp(-f)))
        return (np.mean((prediction - f) ** 2) + self.noise**2) / 2

    def truth(self, width: int, lam: float) -> tuple[float, float, float]:
        """Noise, bias² and variance, from a training loop that owes nothing to jaxbv's."""
        x, y = map(np.array, zip(*(self.draw(int(self.rows * FOLD_SHARE)) for _ in range(SETS)), strict=True))
        keys = jax.random.split(jax.random.key(self.seed), SETS)
        predictions = np.asarray(predicted(keys, x, y, self.test, lam, width, self.classes), float)
        noise, error = self.expected_loss(self.signal(self.test)), self.expected_loss(predictions)
        variance = (error - self.expected_loss(predictions.mean(0))) * SETS / (SETS - 1)
        return noise, max(error - variance - noise, 0), variance


@partial(jax.jit, static_argnums=(5, 6))
def predicted(keys, xs, ys, test, lam, width, classes):
    """(set, test row)."""
    optimiser = optax.adam(RATE)

    def one(key, x, y):
        mean, spread = (0.0, 1.0) if classes else (y.mean(), y.std())
        x, held, y = (x - x.mean(0)) / x.std(0), (test - x.mean(0)) / x.std(0), (y - mean) / spread

        def cost(params):
            output = NET.apply(params, x)[:, 0]
            losses = optax.sigmoid_binary_cross_entropy(output, y) if classes else optax.l2_loss(output, y)
            return losses.mean() + lam / (2 * len(y)) * sum(jnp.sum(layer["weight"] ** 2) for layer in params)

        def step(_, carry):
            change, state = optimiser.update(jax.grad(cost)(carry[0]), carry[1])
            return optax.apply_updates(carry[0], change), state

        params = NET.init(key, INPUTS, 1, width)
        params, _ = jax.lax.fori_loop(0, STEPS, step, (params, optimiser.init(params)))
        return mean + spread * NET.apply(params, held)[:, 0]

    return jax.vmap(one)(keys, xs, ys)


def verdicts(world: World) -> list[tuple[str, str]]:
    """The true verdict and the one given, for the clear cases among a few models of one data set."""
    X, y = world.draw(world.rows)
    found = []
    for cell in world.rng.choice(len(WIDTHS) * len(LAMS), MODELS_TRIED, replace=False):
        width, lam = WIDTHS[cell // len(LAMS)], LAMS[cell % len(LAMS)]
        parts = world.truth(width, lam)
        if verdict := true_verdict(*parts):
            result = jaxbv.diagnose(X, y, model=NET, width=width, lam=lam, solver=optax.adam(RATE), steps=STEPS)
            found.append((verdict, result.verdict))
            true, told = (np.round(own, 3) for own in (parts, (result.noise, result.bias2, result.variance)))
            print(f"seed {world.seed}, width {width}, λ {lam:g}: {verdict} {true}, called {result.verdict} {told}")
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=3000, help="the first seed; the method was developed below 3000")
    parser.add_argument("--problems", type=int, default=24, help="every third is a classification")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    worlds = [World(seed, seed % 3 == 0) for seed in range(given.first, given.first + given.problems)]
    worlds.sort(key=lambda world: (world.classes, world.rows))  # equal shapes share their compiled programs
    clear = [pair for world in worlds for pair in verdicts(world)]
    print(f"{MODELS_TRIED * len(worlds)} cases, {len(clear)} clear")
    print(f"right verdicts: {np.mean([true == told for true, told in clear]):.1%}")
    for (true, told), count in sorted(Counter(clear).items()):
        print(f"  {true} called {told}: {count}")
