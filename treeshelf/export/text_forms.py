"""The forms in which exported models read numbers and times from text.

The patterns mean the same to RE2 (in DuckDB and onnxruntime) and to PostgreSQL. `predict` reads
whatever they match, and a few rarer forms, for which an exported model gives no answer.
"""

from treeshelf.table.text import KINDS

NUMBER = KINDS["decimal"]  # in lower case

_CLOCK = "(?:[01][0-9]|2[0-3]):[0-5][0-9](?::[0-5][0-9](?:[.][0-9]{1,9})?)?"
_DAY = "[0-9]{4}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12][0-9]|3[01])"
# Until about 1920 many zones were offset by seconds too, and databases print those.
_ZONE = "(?:Z|[-+](?:[01][0-9]|2[0-3])(?:[0-5][0-9]|(?::[0-5][0-9]){1,2})?)"
MONTH = "[12][0-9]{3}-(?:0[1-9]|1[0-2])"
DATE = f"{MONTH}|{_DAY}(?:[ T]{_CLOCK})?"
ZONED_DATE = f"{_DAY}[ T]{_CLOCK} ?{_ZONE}"

_HOURS = "[0-9]{1,4}:[0-5][0-9]:[0-5][0-9](?:[.][0-9]{1,6})?"
DURATION = f"-?[0-9]{{1,5}} days|(?:[0-9]{{1,5}} days |-[0-9]{{1,5}} days [+])?{_HOURS}"

# Text that is in no form is missing, as in `predict`, unless it holds a match for this. Then it
# may be a value in another form, such as $1,200 or 10/01/2020, and gets no answer.
MAYBE_A_VALUE = "[0-9]|[iI][nN][fF]"
