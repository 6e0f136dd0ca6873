"""SQLite, in which each value has its own type, and there are no regular expressions."""

import math
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal

from treeshelf.export.sql.dialects.base import MAX_TERMS, UNREADABLE_NUMBER, Dialect
from treeshelf.export.sql.text import MAX_ARGUMENTS, Sql, chain, joined
from treeshelf.table.cells import EXACT_LIMIT
from treeshelf.table.text import LONGEST

LARGEST_SHIFT = 62  # 2**62 is the largest power of two that SQLite holds as an integer
INFINITY = "9e999"
DIGITS = "'0123456789'"


class SQLite(Dialect):
    name = "SQLite"
    quote = "`"  # a name in double quotes is silently read as text when no column has it
    least = "min"
    greatest = "max"
    false = "0"
    true = "1"
    integer_bits = 64
    max_columns = 2000
    max_stack = 84  # of 100, leaving some for the query around the expression

    def number(self, value: float) -> Sql:
        # SQLite can misread a decimal by one bit, but it divides exact numbers correctly.
        if math.isinf(value):
            return Sql(INFINITY if value > 0 else f"-{INFINITY}", depth=2, stack=2)
        decimal = Decimal(repr(value))
        places = max(-int(decimal.as_tuple().exponent), 0)
        top, bottom = decimal.as_integer_ratio()
        digits = top * 10**places // bottom
        if places > 15 or abs(digits) >= EXACT_LIMIT:
            return _in_binary(value)
        if (top, bottom) == value.as_integer_ratio():
            return Sql(repr(value), depth=2, stack=2)
        return Sql(f"({digits} / 1e{places})", depth=3, stack=4)

    def spelt_out(self, characters: str) -> str:
        codes = [str(ord(character)) for character in characters]
        groups = [codes[i : i + MAX_ARGUMENTS] for i in range(0, len(codes), MAX_ARGUMENTS)]
        return " || ".join(f"char({', '.join(group)})" for group in groups)

    def let(self, scope: str, values: Mapping[str, Sql], body: Sql, unless: str = "") -> Sql:
        # SQLite counts the body's height twice: in the subquery, and in the query around it.
        height = body.depth - body.hidden + 1
        depth = height + max(part.depth for part in (body, *values.values())) + 1
        sql = super().let(scope, values, body, unless)
        return sql._replace(depth=depth, hidden=depth - height)

    def _long_total(self, terms: Sequence[Sql]) -> Sql:
        """Each step adds some terms to the total of the step before, so that none nests deeply."""
        steps = ["sum0 AS (SELECT 0.0 AS total)"]
        sums = []
        for step, start in enumerate(range(0, len(terms), MAX_TERMS)):
            sums.append(chain("\n+", [Sql("total"), *terms[start : start + MAX_TERMS]]))
            select = f"SELECT {sums[-1].text} AS total FROM sum{step} LIMIT 1 OFFSET 0"
            steps.append(f"sum{step + 1} AS ({select})")
        listed = joined(",\n", steps)
        text = f"(WITH {listed}\nSELECT total FROM sum{len(sums)})"
        depth = max(part.depth for part in sums) + len(sums)
        return Sql(text, depth, max(part.stack for part in sums) + 12)

    def read_number(self, x: str) -> str:
        text = self.trim(x)
        infinities = {
            sign + word: sign + INFINITY for sign in ("", "+", "-") for word in ("inf", "infinity")
        }
        other = self.look_up(f"lower({text})", infinities, _missing_or_unreadable(x))
        # CAST alone would read a word as 0. The comparison holds only for numbers.
        is_number = f"CAST({x} AS NUMERIC) = {text} AND length({text}) <= {LONGEST}"
        return (
            f"CASE WHEN {_is_stored_number(x)} OR {is_number} THEN CAST({x} AS REAL)\n"
            f"ELSE {other} END"
        )

    def read_date(self, x: str, zoned: bool) -> str:
        # SQLite's own functions round to milliseconds, so they get only the whole seconds.
        text = self.trim(x)
        zone = f"ltrim(substr({text}, 12), '0123456789:.')"
        pieces = {"stamp": f"substr({text}, 1, length({text}) - length({zone}))", "zone": zone}
        parts = {
            "whole": "replace(substr(stamp, 1, 19), 'T', ' ') "
            "|| substr('0000-01-01 00:00:00', length(stamp) + 1)",
            "nanoseconds": _fraction("substr(stamp, 20)", places=9),
            "shift": _offset("ltrim(zone, ' ')") if zoned else "CASE zone WHEN '' THEN 0 END",
        }
        lengths = "16, 19" if zoned else "7, 10, 16, 19"
        # Adding no days turns 30 February into a day in March, which then differs from the text.
        is_date = f"min(length(stamp), 19) IN ({lengths}) AND datetime(whole, '+0 days') = whole"
        microseconds = (
            "(strftime('%s', whole) - shift) * 1000000 "
            "+ nanoseconds / 1000 + nanoseconds % 1000 / 1e3"
        )
        body = self.let_text("b", parts, f"CASE WHEN {is_date} THEN {microseconds} END")
        return f"coalesce({self.let_text('a', pieces, body)}, {_missing_or_unreadable(x)})"

    def read_duration(self, x: str) -> str:
        text = self.trim(x)
        # As pandas writes it: 19:00:00, 2 days, 2 days 19:00:00 or -2 days +19:00:00.
        days = f"CAST({text} AS INTEGER)"
        prefix = f"{days} || CASE WHEN {days} < 0 THEN ' days +' ELSE ' days ' END"
        parts = {
            "days": f"CASE WHEN instr({text}, ' days') THEN {days} ELSE 0 END",
            "clock": f"CASE WHEN {text} = {days} || ' days' THEN '00:00:00' "
            f"WHEN instr({text}, {prefix}) = 1 THEN substr({text}, length({prefix}) + 1) "
            f"ELSE {text} END",
        }
        after_hours = "ltrim(clock, '0123456789')"
        is_clock = (
            f"instr(clock, ':') BETWEEN 2 AND 5 AND {after_hours} GLOB ':[0-5][0-9]:[0-5][0-9]*'"
        )
        seconds = (
            "days * 86400 + CAST(clock AS INTEGER) * 3600 "
            f"+ substr({after_hours}, 2, 2) * 60 + substr({after_hours}, 5, 2)"
        )
        fraction = _fraction(f"substr({after_hours}, 7)", places=6)
        microseconds = f"({seconds}) * 1000000 + {fraction}"
        body = f"CASE WHEN {is_clock} THEN ({microseconds}) / 1e6 END"
        return f"coalesce({self.let_text('a', parts, body)}, {_missing_or_unreadable(x)})"

    def as_text(self, x: str) -> str:
        return f"CAST({x} AS TEXT) COLLATE BINARY"

    def is_text(self, x: str) -> str:
        return f"NOT {_is_stored_number(x)}"

    def stored_number(self, x: str) -> str:
        return f"CASE WHEN {_is_stored_number(x)} THEN CAST({x} AS REAL) END"

    def holds_any(self, text: str, characters: str) -> str:
        return f"{text} GLOB '*[' || {self.spelt_out(characters)} || ']*'"

    def is_whole_number(self, text: str) -> str:
        return f"{text} GLOB '[1-9]*' AND ltrim({text}, {DIGITS}) = ''"

    def look_up_folded(
        self, text: str, results: Mapping[str, str], capitals: Mapping[str, str], otherwise: str
    ) -> str:
        # lower() knows only ASCII, so a key with other letters becomes a pattern: z[üÜ]rich.
        forms: dict[str, str] = {}
        for capital, small in capitals.items():
            if not small.isascii():
                forms[small] = forms.get(small, small) + capital
        patterns = str.maketrans({small: f"[{letters}]" for small, letters in forms.items()})
        plain = {}
        branches = []
        for key, result in results.items():
            if forms.keys().isdisjoint(key) or not self.can_hold(key):
                plain[key] = result
            else:
                pattern = re.sub(r"[*?[]", r"[\g<0>]", key).translate(patterns)
                branches.append(f"WHEN lower({text}) GLOB {self.string(pattern)} THEN {result}")
        if branches:
            otherwise = f"CASE {' '.join(branches)} ELSE {otherwise} END"
        return self.look_up(f"lower({text})", plain, otherwise)


def _in_binary(value: float) -> Sql:
    """A whole number, multiplied or divided by powers of two."""
    top, bottom = value.as_integer_ratio()
    if bottom > 1:
        operator = "/"
        shift = bottom.bit_length() - 1
    else:
        operator = "*"
        shift = max(top.bit_length() - 53, 0)
        top >>= shift
    n_largest, rest = divmod(shift, LARGEST_SHIFT)
    shifts = [LARGEST_SHIFT] * n_largest + [rest]
    factors = "".join(f" {operator} {1 << n}" for n in shifts)
    return Sql(f"({top}.0{factors})", depth=n_largest + 3, stack=4)


def _is_stored_number(x: str) -> str:
    return f"typeof({x}) IN ('integer', 'real')"


def _missing_or_unreadable(x: str) -> str:
    """The reading of a value that is in no known form. See `text_forms.MAYBE_A_VALUE`."""
    maybe_a_value = f"CAST({x} AS TEXT) GLOB '*[0-9]*' OR instr(lower({x}), 'inf')"
    return f"CASE WHEN {maybe_a_value} THEN {UNREADABLE_NUMBER} END"


def _fraction(text: str, places: int) -> str:
    """The digits of a fraction such as .25, filled out to so many places. It may be blank."""
    is_fraction = f"rtrim({text}, {DIGITS}) = '.' AND length({text}) BETWEEN 2 AND {places + 1}"
    digits = f"CAST(substr({text} || '{'0' * places}', 2, {places}) AS INTEGER)"
    return f"CASE WHEN {text} = '' THEN 0 WHEN {is_fraction} THEN {digits} END"


def _offset(zone: str) -> str:
    """The seconds in Z, +05, +0530, +05:30 or +05:21:10."""
    digits = f"replace({zone}, ':', '')"
    is_offset = (
        f"{digits} || '0000' GLOB '[-+][0-2][0-9][0-5][0-9][0-5][0-9]*' "
        f"AND length({digits}) IN (3, 5, 7)"
    )
    seconds = f"substr({digits}, 2, 2) * 3600 + substr({digits}, 4, 2) * 60 + substr({digits}, 6)"
    sign = f"(substr({zone}, 1, 1) || '1')"
    return f"CASE WHEN {zone} = 'Z' THEN 0 WHEN {is_offset} THEN {sign} * ({seconds}) END"
