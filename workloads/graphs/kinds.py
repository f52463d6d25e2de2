"""Lean's kinds of object: their tags, and what each holds before its fields."""

from typing import NamedTuple

CONSTRUCTOR = 0
LAST_CONSTRUCTOR = 243  # Every tag up to this one is a constructor.
PROMISE = 244
CLOSURE = 245
ARRAY = 246
SCALAR_ARRAY = 248
STRING = 249
BIGNUM = 250
THUNK = 251
TASK = 252
REF = 253
EXTERNAL = 254

MAX_CONSTRUCTOR_FIELDS = 255  # The header counts them in one byte.
MAX_SMALL_BYTES = 4096  # Lean's limit on small objects, which every constructor is.


class Kind(NamedTuple):
    tag: int
    fixed_bytes: int  # The header and all else that an object of this kind holds beside its fields.
    min_fields: int
    max_fields: int


KINDS = {
    "constructor": Kind(CONSTRUCTOR, 8, 0, MAX_CONSTRUCTOR_FIELDS),
    "promise": Kind(PROMISE, 8, 1, 1),  # Its field is a task.
    "closure": Kind(CLOSURE, 24, 0, 2**16 - 2),
    "array": Kind(ARRAY, 24, 0, 2**31 - 1),
    "scalar-array": Kind(SCALAR_ARRAY, 24, 0, 0),
    "string": Kind(STRING, 40, 0, 0),  # With room for its terminator.
    "bignum": Kind(BIGNUM, 32, 0, 0),  # All past 24 bytes is limbs, which get a block of their own.
    "thunk": Kind(THUNK, 8, 2, 2),  # Its closure, then its value. Either may be null.
    "task": Kind(TASK, 16, 1, 1),  # Finished: its field is its value.
    "ref": Kind(REF, 8, 1, 1),  # Its field may be null.
    "external": Kind(EXTERNAL, 24, 0, 0),
}
