"""The wording of refusals: what is wrong, in which columns, and a line for each way to mend it."""

import sys
import warnings
from typing import Any, NamedTuple

from treeshelf.table.frames import Frame
from treeshelf.table.values import group_by

AS_CATEGORIES = {"as categories, like those in categorical_features": "{}.astype('category')"}


class Fault(NamedTuple):
    """What is wrong with one column.

    `fixes` has a pandas expression for each reading, in which ``{}`` stands for the column.
    """

    problem: str
    sample: str
    fixes: dict[str, str]


def show(*values: Any) -> str:
    """The first few values, for a message."""
    texts = [repr(value) if isinstance(value, str) else str(value) for value in values[:5]]
    listed = ", ".join(text if len(text) <= 40 else text[:37] + "..." for text in texts)
    return listed if len(values) <= 5 else f"{listed} and {len(values) - 5} more"


def warn(message: str) -> None:
    """Warn at the line that called treeshelf."""
    level = 1
    while sys._getframe(level - 1).f_globals.get("__name__", "").startswith("treeshelf."):
        level += 1
    warnings.warn(message, stacklevel=level)


def fix_lines(fixes: dict[str, str], target: str, column: str) -> list[str]:
    """Each reading, and under it the statement that assigns `target` that reading of `column`."""
    return [f"  {name}:\n    {target} = {fix.replace('{}', column)}" for name, fix in fixes.items()]


def refuse(frame: Frame, faults: dict[int, Fault], hint: str = "") -> None:
    """Raise one error for all the `faults`, which are keyed by column position, if any."""
    if not faults:
        return
    alike = group_by(faults, lambda j: (faults[j].problem, str(faults[j].fixes)))
    lines = ["Some columns of X could be misread. For each, run the line that says what you mean."]
    if frame.to_pandas:
        lines.append(f"The lines are for pandas, so first:\n    {frame.to_pandas}")
    for positions in alike.values():
        problem, _, fixes = faults[positions[0]]
        keys = [frame.keys[j] for j in positions]
        listed = ", ".join(f"{frame.keys[j]!r} ({faults[j].sample})" for j in positions)
        column = f"X[{keys[0]!r}]" if len(keys) == 1 else "X[c]"
        lines.append(f"{problem}, in {listed}. To read such a column")
        lines += fix_lines(fixes, column if len(keys) == 1 else f"for c in {keys}: X[c]", column)
    raise ValueError("\n".join([*lines, hint]).rstrip())
