"""The limits on a record, and every reason for which one is set aside."""

LARGEST = 4 << 20  # bytes; Kafka's own default is 1 MiB
DEEPEST = 32
MOST_FIELDS = 5000
LONGEST_NAME = 500  # characters, dotted parents included
LONGEST_VECTOR = 4096

REASONS = {
    "malformed": "it is not valid in its format",
    "not_an_object": "it is JSON, but not an object with named fields",
    "encoding": "it is not text in the stream's encoding; set `input.encoding` (--encoding)",
    "wrong_columns": "it has more or fewer cells than the header",
    "totals": "it is a spreadsheet's last row, of totals",
    "too_large": f"it is larger than {LARGEST >> 20} MiB",
    "too_deep": f"it is nested more than {DEEPEST} levels deep",
    "too_many_fields": f"it has more than {MOST_FIELDS:,} fields",
    "name_too_long": f"a field's name is longer than {LONGEST_NAME} characters",
    "vector_too_long": f"a list has more than {LONGEST_VECTOR:,} numbers; `ignore` that field",
    "no_time": "its `time` field is missing",
    "bad_time": "its `time` field is neither a date nor an epoch number",
    "time_unit": "its epoch time is not between 1990 and 2100 in any unit; set `time_unit` "
    "(--time-unit) to s, ms, us or ns. If it is a spreadsheet's count of days, save it as a date",
    "date_order": "its date could have the day or the month first; set `input.date_order` "
    "(--date-order) to day_first or month_first",
    "no_registry": "it needs a schema; set `schema_registry.url`",
    "unknown_schema": "the registry does not have its schema",
    "bad_schema": "its schema cannot be read",
    "tombstone": "it has no value",
    "deleted": "it says that a row was deleted",
    "snapshot": "it is Debezium's copy of an old row",
}


class Rejected(Exception):
    """Raised for one record, with a key of `REASONS`."""

    def __init__(self, reason: str) -> None:
        self.reason = reason


class Paused(Exception):
    """The registry cannot be asked now. Nothing was decoded: try the same records later."""
