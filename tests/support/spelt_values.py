"""Values as people store them, with the answer that a `level_teller` or `value_teller` owes.

Each case is the model's values and a dict from text to its answer: the place of the value,
-1 if it is missing or unseen, or None if an export must give no answer.
"""

import datetime
import unicodedata
from functools import partial

import numpy as np
import pandas as pd

from tests.support.exported_models import level_teller, value_teller

DAYS = pd.to_datetime(["2020-01-01", "2020-01-10 00:00", "2020-01-10 02:00"], format="ISO8601")
HOURS = [datetime.time(9, 30), datetime.time(19), datetime.time(19, 0, 0, 2)]
WAITS = pd.to_timedelta(["-1h", "0h", "48h", "149h"])

LEVELS = {
    "words": (
        ["Manager", "clerk", "None"],
        {"Manager": 0, " manager": 0, "CLERK.  ": 1, "None": 2, "boss": -1, "": -1, "Gießen": -1},
    ),
    "accents": (
        ["Zürich", "Straße", "Москва", "北京"],
        {
            " ZüRICH": 0,
            unicodedata.normalize("NFD", "Zürich"): 0,
            "STRASSE": 1,
            "Москва": 2,
            " 北京": 3,
            "Омск": -1,
            "上海": -1,
            "Zurich": -1,
            "Straſſe": None,
        },
    ),
    "codes": (["AA", "Aa", "M"], {"AA": 0, " Aa": 1, "M ": 2, "m": None, "aa": None, "F": -1}),
    "clashes": (["Case", "case", "tub"], {"Case": 0, " case": 1, "CASE": None, "TUB": 2}),
    "digits": (["02134", "1.10"], {"02134": 0, " 1.10": 1, "2134": -1, "1.1": -1}),
    "bands": (
        pd.cut([1], [0, 10, 20]).categories,
        {
            "(0, 10]": 0,
            " (10, 20] ": 1,
            "": -1,
            "nan": -1,
            "(10.0, 20.0]": 1,
            "(10,20]": None,
            "15": None,
        },
    ),
    "ids": ([2**60, 2**60 + 1], {str(2**60 + 1): 1, str(2**60 + 2): -1, "1.15e18": None}),
    "days": (DAYS[:2], {"2020-01-01": 0, "2020-01-10T00:00:00": 1, "2020-01": None, "NaT": -1}),
}
TIMES = {
    "dates": (
        DAYS,
        {
            "2020-01": 0,
            " 2020-01-10": 1,
            "2020-01-10T01:00": 1,
            "2020-01-10 01:00:00.5": 2,
            "9999-12-31": 2,
            "0001-01-01": 0,
            "": -1,
            "n/a": -1,
            "2020-01-10 00:00:00Z": None,
            "2020-01-10 25:00:00": None,
            "2020-13-01": None,
            "10/01/2020": None,
            "1578614400": None,
            "2020-01-10 noon": None,
        },
    ),
    "zones": (
        DAYS.tz_localize("UTC"),
        {
            "2020-01-10 00:00:00+0000": 1,
            "2020-01-10T02:00Z": 2,
            "2020-01-10 02:00:00 +02": 1,
            "2020-01-10 06:29:59.9+05:30": 1,
            "2020-01-10 06:30:00.1+0530": 2,
            "2020-01-10 00:31:00-0030": 2,
            "2020-01-10 00:00:00": None,
            "2020-01-10": None,
            "2020-01-10 00:00:00 EST": None,
        },
    ),
    "hours": (
        HOURS,
        {"9:30:00": 0, "19:00:00": 1, "19:00:00.000002": 2, "?": -1, "19:00": None, "68400": None},
    ),
    "waits": (
        WAITS,
        {
            "-1 days +23:00:00": 0,
            "0 days 00:00:00": 1,
            "2 days": 2,
            "6 days 05:00:00": 3,
            "149:00:00": 3,
            "2d": None,
        },
    ),
}
NUMBERS = (
    [-1.0, 7.0, 1000.0],
    {
        "-1": 0,
        " 007 ": 1,
        "+.7e1": 1,
        "1E3": 2,
        "inf": 2,
        "-Infinity": 0,
        "": -1,
        "NaN": -1,
        "refused": -1,
        "$1,000": None,
        "1_000": None,
        "7%": None,
        "0x10": None,
    },
)
BOOLEANS = ([False, True], {"true": 1, "No": 0, " YES": 1, "0": 0, "1.0": 1, "?": -1, "t": None})
WHOLE_LEVELS = ([10, 20], {"10": 0, "20.0": 1, "30": -1, "": -1, "020": None})


def teller(values, are_levels, answers):
    """The model for a case, once the case's answers are seen to be those of `predict`."""
    model = level_teller(values) if are_levels else value_teller(values)
    answered = {text: answer for text, answer in answers.items() if answer is not None}
    X = pd.DataFrame({"x": np.array(list(answered), object)})
    assert model.predict(X).tolist() == list(answered.values())
    return model


def random_spellings(n_cases=12, seed=0):
    """Levels made of awkward characters, each set with texts that may or may not spell them."""
    rng = np.random.default_rng(seed)
    letters = [*"aAsSkKiIfeß ſﬁKİıéÉÅÅåσςΣᾳǰ한ᄒ1..²Ａ´…", "e\u0301", "\u0323", "\u0307", "\xa0"]
    changes = [str.upper, str.lower, str.casefold, str.swapcase, " {}".format, "{}\t".format]
    changes += ["{}.".format, lambda text: text.removesuffix(".")]
    changes += [partial(unicodedata.normalize, form) for form in ("NFC", "NFD", "NFKC")]
    for _ in range(n_cases):
        words = {"".join(rng.choice(letters, rng.integers(1, 5))) for _ in range(12)}
        levels = sorted(word for word in words if word.strip())[::2]
        texts = sorted(words)
        for _ in range(2):
            texts = sorted({change(text) for text in texts for change in changes} | {*texts})
        yield levels, texts
