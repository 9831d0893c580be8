"""Simulated problems, and their true bias, variance and noise from many fresh training sets. Plain NumPy."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

ROWS = (40, 80, 150, 300, 700, 2000)
SIGNALS = ("polynomial", "polynomial", "polynomial", "sine", "exponential", "step", "kink", "bump")
TEST_ROWS = 3000


def monomials(x: np.ndarray, degree: int) -> np.ndarray:
    columns = {(): np.ones(len(x))}
    for k in range(1, degree + 1):
        for term in itertools.combinations_with_replacement(range(x.shape[1]), k):
            columns[term] = columns[term[:-1]] * x[:, term[-1]]
    return np.array(list(columns.values())[1:]).T


@dataclass
class World:
    """A distribution of rows, drawn from `seed`."""

    seed: int
    classes: bool

    def __post_init__(self) -> None:
        rng = np.random.default_rng([self.seed, self.classes])
        self.choose(rng)
        terms = math.comb(self.inputs + self.order, self.order) - 1
        self.weights = rng.normal(size=terms) * (rng.random(terms) < 0.6)
        self.weights[-1] += 1
        self.direction = rng.normal(size=self.inputs)
        self.direction /= np.linalg.norm(self.direction)
        self.noise = 10 ** rng.uniform(-1, 0)  # times the signal's spread
        self.strength = rng.uniform(1, 4)  # the spread of the true log-odds
        self.test = self.draw_inputs(TEST_ROWS, rng)
        self.centre, self.spread = self._raw(self.test).mean(), self._raw(self.test).std()

    def choose(self, rng: np.random.Generator) -> None:
        """The sizes, the kind of signal, its order if it is a polynomial, and the `top` degree to diagnose."""
        self.rows, self.inputs = int(rng.choice(ROWS)), int(rng.integers(1, 6))
        self.normal, self.kind = bool(rng.integers(2)), str(rng.choice(SIGNALS))
        self.top = {1: 8, 2: 6, 3: 5, 4: 4, 5: 3}[self.inputs] - 2 * (self.classes and self.inputs < 4)
        self.order = int(rng.integers(1, 4))

    def draw_inputs(self, rows: int, rng: np.random.Generator) -> np.ndarray:
        shape = (rows, self.inputs)
        return rng.normal(size=shape) if self.normal else rng.uniform(-1.73, 1.73, shape)

    def _raw(self, x: np.ndarray) -> np.ndarray:
        if self.kind == "polynomial":
            return monomials(x, self.order) @ self.weights
        t = x @ self.direction
        shapes = {"sine": np.sin(1.5 * t), "exponential": np.exp(t / 1.5), "step": np.tanh(2 * t), "kink": np.abs(t)}
        return shapes.get(self.kind, np.exp(-(t**2)))

    def signal(self, x: np.ndarray) -> np.ndarray:
        return (self._raw(x) - self.centre) / self.spread * (self.strength if self.classes else 1)

    def draw(self, rows: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        x = self.draw_inputs(rows, rng)
        if self.classes:
            return x, (rng.logistic(size=rows) < self.signal(x)).astype(float)
        return x, self.signal(x) + self.noise * rng.normal(size=rows)

    def expected_loss(self, prediction: np.ndarray) -> np.ndarray:
        """(..., test row) -> (...)."""
        f = self.signal(self.test)
        if self.classes:
            return np.mean(np.logaddexp(0, prediction) - prediction / (1 + np.exp(-f)), axis=-1)
        return (np.mean((prediction - f) ** 2, axis=-1) + self.noise**2) / 2

    def truth(self, degree: int, lams: np.ndarray, rows: int, sets: int) -> tuple[float, np.ndarray, np.ndarray]:
        """Noise, and each λ's bias² and variance."""
        rng, total, error = np.random.default_rng([self.seed, rows, 1]), 0.0, 0.0
        for _ in range(sets):
            x, y = self.draw(rows, rng)
            a, held = (monomials(z - x.mean(0), degree) for z in (x, self.test))
            a, held = ((z - a.mean(0)) / a.std(0) for z in (a, held))
            prediction = (logistic if self.classes else ridge)(a, y, held, lams)
            total, error = total + prediction / sets, error + self.expected_loss(prediction) / sets
        noise, level = self.expected_loss(self.signal(self.test)), self.expected_loss(total)
        return float(noise), level - noise, error - level


class ManyInputs(World):
    """10 to 200 inputs. Beyond 20 the signal is a line, since so few rows could show no more."""

    def choose(self, rng: np.random.Generator) -> None:
        super().choose(rng)
        self.rows, self.inputs = int(rng.choice((100, 300, 700))), int(rng.choice((10, 20, 50, 200)))
        self.top, self.order = (2, min(self.order, 2)) if self.inputs == 10 else (1, 1)
        if self.inputs > 20:
            self.kind = "polynomial"


class LongTails(World):
    """Log-normal or Student's t inputs, under a signal that grows no faster than a line."""

    def choose(self, rng: np.random.Generator) -> None:
        super().choose(rng)
        self.rows, self.top, self.order = int(rng.choice((150, 700))), 3, 1
        self.kind = "step" if self.kind == "exponential" else self.kind

    def draw_inputs(self, rows: int, rng: np.random.Generator) -> np.ndarray:
        shape = (rows, self.inputs)
        return rng.standard_t(3, shape) / 1.73 if self.normal else (rng.lognormal(size=shape) - 1.65) / 2.16


def ridge(a: np.ndarray, y: np.ndarray, held: np.ndarray, lams: np.ndarray) -> np.ndarray:
    u, s, vt = np.linalg.svd(a, full_matrices=False)
    gain = np.where(s > 1e-11 * s[0], s / (s**2 + lams[:, None]), 0)
    return y.mean() + (gain * ((y - y.mean()) @ u)) @ vt @ held.T


def logistic(a: np.ndarray, y: np.ndarray, held: np.ndarray, lams: np.ndarray) -> np.ndarray:
    """Newton's method, from the largest λ down."""
    a, theta, found = np.column_stack([np.ones(len(a)), a]), np.zeros(a.shape[1] + 1), {}
    for lam in np.sort(lams)[::-1]:
        penalty = np.append(1e-9, np.full(len(theta) - 1, lam))

        def cost(theta: np.ndarray, penalty: np.ndarray = penalty) -> float:
            return np.sum(np.logaddexp(0, a @ theta) - y * (a @ theta)) + penalty @ theta**2 / 2

        for _ in range(100):
            p = (1 + np.tanh(a @ theta / 2)) / 2
            slope = (p - y) @ a + penalty * theta
            step = np.linalg.solve((a.T * (p * (1 - p))) @ a + np.diag(penalty), slope)
            if step @ slope < 1e-7:
                break
            while cost(theta - step) > cost(theta):
                step /= 2
            theta = theta - step
        found[lam] = theta[0] + held @ theta[1:]
    return np.array([found[lam] for lam in lams])
