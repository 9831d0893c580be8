"""The check of any function's gradient, in words."""

import numpy as np

from jaxbv.study.tree_trials import LeafTrial, TreeTrials
from jaxbv.text.messages import printable

ENTRIES_SHOWN, LEAVES_SHOWN = 5, 30
SAME = 1e-3  # ratios within this share are one factor
FEWEST_FOR_A_FACTOR = 2
TOO_ROUGH = "The cost is too rough for finite differences to tell anything. Work it out in float64."


def entry_name(leaf: LeafTrial, entry: int) -> str:
    index = ", ".join(map(str, np.unravel_index(entry, leaf.claimed.shape)))
    return f"{leaf.name}[{index}]" if index else leaf.name


def differences(claimed: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """As shares of the largest entry of either. NaN where there is nothing to compare with."""
    both = np.abs([claimed, reference])
    with np.errstate(invalid="ignore"):
        return np.abs(claimed - reference) / (both[np.isfinite(both)].max(initial=0) or 1)


def hint(trials: TreeTrials) -> str:
    """Empty if nothing is wrong."""
    failing = [leaf for leaf in trials.deciding if leaf.fails]
    if not failing:
        return TOO_ROUGH if trials.is_too_rough else ""
    sentences = [f"The gradient of {printable(leaf.name)} {_slip(leaf)}." for leaf in failing[:LEAVES_SHOWN]]
    if failing[0].analytic is None:
        sentences.append("That gradient is autodiff's, so look for a custom derivative, a stop_gradient or a where.")
    if trials.nearby and not any(leaf.fails for leaf in trials.nearby):
        sentences.append("It is right at a random point nearby, so look for a special case at this one.")
    return "\n".join(sentences)


def _slip(leaf: LeafTrial) -> str:
    claimed, reference, wrong = leaf.claimed, leaf.reference, leaf.wrong
    if not wrong.any():
        return "is wrong along a random direction, by too little in any one entry to name it"
    if not np.isfinite(claimed).all():
        return "holds NaN or infinity"
    known = np.isfinite(reference)
    where = _where(leaf)
    if claimed.ndim == 2 and claimed.shape == claimed.T.shape and _are_alike(claimed.T[known], reference[known]):
        return "is transposed"
    if not claimed[wrong].any():
        return f"is 0 {where}, but should not be"
    with np.errstate(all="ignore"):
        factor = float(np.median(claimed[wrong] / reference[wrong]))
    if _are_alike(-claimed[wrong], reference[wrong]):
        return f"has the wrong sign {where}"
    if wrong.sum() >= FEWEST_FOR_A_FACTOR and _are_alike(claimed[wrong], factor * reference[wrong]):
        return f"is {factor:.4g} times what it should be {where}"
    return f"is wrong {where}"


def _are_alike(first: np.ndarray, second: np.ndarray) -> bool:
    return bool(np.abs(first - second).max() <= SAME * np.abs(first).max())


def _where(leaf: LeafTrial) -> str:
    compared, count = int(np.isfinite(leaf.reference).sum()), int(leaf.wrong.sum())
    if compared < leaf.claimed.size:
        return f"in {count:,} of the {compared:,} entries that were measured"
    return f"in {count:,} of its {compared:,} entries" if count < compared else "throughout"


def _method(trials: TreeTrials) -> list[str]:
    first, leaves = trials.given[0], trials.deciding
    if first.autodiff is None:
        lines = ["JAX cannot differentiate this cost, so it is checked by finite differences alone."]
    elif first.analytic is None:
        lines = ["Autodiff is compared with finite differences."]
    else:
        lines = ["Your gradient is compared with autodiff and with finite differences."]
    measured = sum(int(np.count_nonzero(~np.isnan(leaf.numeric_error))) for leaf in leaves)
    if measured < sum(leaf.claimed.size for leaf in leaves):
        lines.append(f"Finite differences took a sample of {measured:,} entries, and random directions through all.")
    if first.analytic is not None and (stray := [leaf.name for leaf in leaves if leaf.autodiff_is_refuted]):
        lines.append(
            f"Autodiff itself differs from finite differences in {printable(', '.join(stray))}, so they decide."
        )
    if leaves is trials.nearby and trials.is_at_a_kink:
        lines.append("The cost has a kink at this point, where no one gradient is right. At a random point nearby:")
    elif leaves is trials.nearby:
        lines.append("This point hides a mistake, or the function ignores its params. At a random point nearby:")
    return lines


def _table(leaves: list[LeafTrial]) -> list[str]:
    """Where the leaves do not all fit, the wrong ones are kept."""
    shown = sorted(sorted(range(len(leaves)), key=lambda place: not leaves[place].fails)[:LEAVES_SHOWN])
    width = max(len(printable(leaves[place].name)) for place in shown)
    lines = [f"{'':{width}}{'shape':>16}{'largest relative difference':>30}"]
    for leaf in (leaves[place] for place in shown):
        known = np.isfinite(leaf.reference) | leaf.wrong
        largest = differences(leaf.claimed, leaf.reference)[known].max(initial=0)
        mark = "  <- wrong" if leaf.fails else ""
        lines.append(f"{printable(leaf.name):{width}}{leaf.claimed.shape!s:>16}{largest:30.1e}{mark}")
    if len(leaves) > len(shown):
        lines.append(f"... and {len(leaves) - len(shown):,} more leaves")
    return lines


def _worst_entries(leaf: LeafTrial) -> list[str]:
    wrong = np.flatnonzero(leaf.wrong)
    gaps = np.nan_to_num(np.abs(leaf.claimed - leaf.reference).flat[wrong], nan=np.inf)
    lines = []
    for entry in np.sort(wrong[np.argsort(-gaps, kind="stable")[:ENTRIES_SHOWN]]):
        right = leaf.reference.flat[entry]
        should = f", but should be {right:.7g}" if np.isfinite(right) else ""
        lines.append(f"  {printable(entry_name(leaf, entry))} is {leaf.claimed.flat[entry]:.7g}{should}")
    return lines


def summary(trials: TreeTrials) -> str:
    count, leaves = sum(leaf.claimed.size for leaf in trials.given), trials.deciding
    lines = [f"Cost {trials.cost:.9g} (parameters: {count:,})", *_method(trials), *_table(leaves)]
    if worst := [line for leaf in [own for own in leaves if own.fails][:LEAVES_SHOWN] for line in _worst_entries(leaf)]:
        lines += ["The worst entries of the gradient:", *worst]
    return "\n".join([*lines, hint(trials) or "The gradients agree."])
