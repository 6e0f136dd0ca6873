"""Column names: learning them, finding them again, and reading `categorical_features`."""

from collections import Counter
from typing import Any

import numpy as np

from treeshelf.table.faults import show, warn
from treeshelf.table.frames import Frame
from treeshelf.table.schema import Schema


def learn_names(frame: Frame) -> tuple[list[str], bool]:
    """The columns' names as text, and whether the user gave them."""
    if _is_unnamed(frame):
        return [f"x{key}" for key in frame.keys], False
    names = [str(key) for key in frame.keys]
    _refuse_repeats(frame, names, set(names))
    return names, True


def match_columns(frame: Frame, schema: Schema, owner: str) -> Frame:
    """The schema's columns, in its order: by name if both have names, otherwise by position."""
    if schema.named and not isinstance(frame.keys, range):
        wanted = schema.names
        if frame.keys == wanted:
            return frame
        names = [str(key) for key in frame.keys]
        positions = {name: position for position, name in enumerate(names)}
        absent = [name for name in wanted if name not in positions]
        if not absent:
            _refuse_repeats(frame, names, set(wanted))
            return frame.select([positions[name] for name in wanted])
        if not _is_unnamed(frame):
            extra = show(*sorted(set(names) - set(wanted))) or "none"
            raise ValueError(
                f"X lacks columns that {owner} was fitted on: {absent}. Its others are: {extra}. "
                f"Rename them, or say that the values are unknown:\n    X[{absent}] = None"
            )
    if len(frame.keys) != len(schema.columns):
        raise ValueError(
            f"X has {len(frame.keys)} features, but {owner} is expecting {len(schema.columns)} "
            "features as input."
        )
    if not _is_unnamed(frame) and set(frame.keys) == set(range(len(frame.keys))):
        raise ValueError(
            f"The columns of X are numbered out of order, and {owner} knows them by position. "
            "Pass X.sort_index(axis=1) to go by their numbers, or X.to_numpy() to go by position."
        )
    if schema.named:
        warn(
            f"X does not have valid feature names, but {owner} was fitted with feature names. "
            f"Its columns are taken to be {show(*schema.names)}, in that order."
        )
    return frame


def listed_positions(categorical_features: Any, names: list[str], frame: Frame) -> set[int]:
    """The positions of the columns given as names, as positions or as a boolean mask."""
    if categorical_features is None or str(categorical_features) == "from_dtype":
        return set()  # "from_dtype" is scikit-learn's name for what happens anyway
    is_one = np.isscalar(categorical_features)
    entries = [categorical_features] if is_one else list(categorical_features)
    if entries and all(isinstance(entry, bool | np.bool_) for entry in entries):
        if len(entries) != len(names):
            raise ValueError(f"As a mask, categorical_features needs {len(names)} entries.")
        return set(np.flatnonzero(entries).tolist())
    positions = {name: position for position, name in enumerate(names)}
    positions |= {str(key): position for position, key in enumerate(frame.keys)}
    return {_position(entry, positions, names) for entry in entries}


def _position(entry: Any, positions: dict[str, int], names: list[str]) -> int:
    by_name = positions.get(str(entry))
    is_position = isinstance(entry, int | np.integer) and -len(names) <= entry < len(names)
    if by_name is None and not is_position:
        raise ValueError(
            f"categorical_features lists {entry!r}, which X lacks. Give positions from 0 to "
            f"{len(names) - 1}, or names such as {show(*names)}."
        )
    if is_position and by_name not in (None, entry):
        raise ValueError(
            f"In categorical_features, {entry} is both a position and another column's name. "
            f"Give names as text: '{entry}'."
        )
    return int(entry) % len(names) if by_name is None else by_name


def _is_unnamed(frame: Frame) -> bool:
    return isinstance(frame.keys, range) or frame.keys == list(range(len(frame.keys)))


def _refuse_repeats(frame: Frame, names: list[str], wanted: set[str]) -> None:
    if repeats := [name for name, count in Counter(names).items() if count > 1 and name in wanted]:
        start = f"{frame.to_pandas}; " if frame.to_pandas else ""
        raise ValueError(
            f"X has more than one column named {show(*repeats)}. Rename them, or keep the first "
            f"of each:\n    {start}X = X.loc[:, ~X.columns.map(str).duplicated()]"
        )
