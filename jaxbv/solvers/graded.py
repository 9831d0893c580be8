"""An orthonormal basis for vectors whose rows differ vastly in size.

With its rows sorted and its columns pivoted, Householder's QR is accurate row by row, whatever the spread of sizes.
"""

import jax.numpy as jnp
import jax.scipy.linalg
from jax import Array, lax


def orthonormal(v: Array, norm: Array) -> Array:
    """(term, direction), whose leading columns span those of norm · v that are not zero."""
    by_norm = jnp.argsort(-norm)
    q = lax.platform_dependent((norm[:, None] * v)[by_norm], cpu=_by_lapack, default=by_reflections)
    return q[jnp.argsort(by_norm)]


def _by_lapack(a: Array) -> Array:
    return jax.scipy.linalg.qr(a, mode="economic", pivoting=True)[0]


def by_reflections(a: Array) -> Array:
    """Q of the pivoted QR of a tall matrix. An accelerator would send LAPACK's to the host, one matrix at a time."""
    rows, columns = a.shape
    place = jnp.arange(rows)

    def reflect(a: Array, k: Array) -> tuple[Array, Array]:
        a = jnp.where(place[:, None] >= k, a, 0)
        a /= jnp.maximum(jnp.abs(a).max(), jnp.finfo(a.dtype).tiny)  # so that no square underflows
        sizes = jnp.linalg.norm(a, axis=0)
        pivot = jnp.argmax(sizes)
        normal = a[:, pivot] + (place == k) * jnp.copysign(sizes[pivot], a[k, pivot])
        normal = jnp.where(sizes[pivot] > 0, normal / jnp.linalg.norm(normal), 0)
        return _mirrored(a, normal).at[:, pivot].set(0), normal

    normals = lax.scan(reflect, a, jnp.arange(columns))[1]
    identity = jnp.eye(rows, columns, dtype=a.dtype)
    return lax.scan(lambda q, normal: (_mirrored(q, normal), None), identity, normals, reverse=True)[0]


def _mirrored(a: Array, normal: Array) -> Array:
    return a - 2 * normal[:, None] * (normal @ a)
