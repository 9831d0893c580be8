"""Find the runs of rows that subsets share, so that each row's products are summed once."""

from typing import NamedTuple

import numpy as np

from jaxbv.grid.job import Job
from jaxbv.runtime.chunks import ceil_div

PARTS_TRIED = (1, 2, 3, 4, 8)  # an even cut of some atom into this many is a candidate for every atom's length


class Atoms(NamedTuple):
    """Sets of rows such that every subset and validation set is a sum of whole ones."""

    rows: list[np.ndarray]
    train: np.ndarray  # (fold, size, atom): how many times each subset holds each atom
    val: np.ndarray  # (fold, atom)


def find(job: Job, folds: np.ndarray, overhead: int) -> Atoms:
    """The atoms of `folds`. One more atom costs as much as `overhead` more rows."""
    blocks: list[np.ndarray] = []  # for each fold: what each size adds, then the validation rows
    for fold in folds:
        train, val = job.splits[fold]
        blocks += [*np.split(train, job.subset_rows[fold])[:-1], val + job.val_start]

    # Rows that lie in the same blocks get the same sum of random tags.
    tags = np.random.default_rng(0).integers(1, 2**63, len(blocks), np.uint64)
    signature = np.zeros(len(job.y), np.uint64)
    for block, tag in zip(blocks, tags, strict=True):
        np.add.at(signature, block, tag)
    order = np.argsort(signature)
    order = order[signature[order] != 0]
    starts = np.flatnonzero(np.diff(signature[order], prepend=np.uint64(0)))

    each = overhead + len(blocks)  # an atom is also weighed into every block
    if len(order) + each * len(starts) < sum(map(len, blocks)) + each * len(blocks):
        rows = [np.sort(atom) for atom in np.split(order, starts[1:])]
        stands_for = np.full(len(job.y), len(rows))
        stands_for[[atom[0] for atom in rows]] = np.arange(len(rows))
        counts = np.array([np.bincount(stands_for[block], minlength=len(rows) + 1)[:-1] for block in blocks], float)
    else:
        rows, counts = blocks, np.eye(len(blocks))
    counts = counts.reshape(len(folds), -1, len(rows))
    return Atoms(rows, np.cumsum(counts[:, :-1], axis=1), counts[:, -1])


def cut(atoms: Atoms, overhead: int, longest: int) -> tuple[Atoms, int]:
    """The same, with no atom longer than the returned length, which wastes the least on padding."""
    lengths = np.array([len(rows) for rows in atoms.rows])
    options = np.unique(np.minimum(np.concatenate([ceil_div(lengths, parts) for parts in PARTS_TRIED]), longest))
    waste = [ceil_div(lengths, option).sum() * (option + overhead) for option in options]
    length = int(options[np.argmin(waste)])
    owner = np.repeat(np.arange(len(lengths)), ceil_div(lengths, length))
    rows = [atom[start : start + length] for atom in atoms.rows for start in range(0, len(atom), length)]
    return Atoms(rows, atoms.train[..., owner], atoms.val[..., owner]), length
