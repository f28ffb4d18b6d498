"""The flags that several commands share."""

from typing import Annotated, Any

import typer


def flag(panel: str, metavar: str, help: str, *names: str, **more: Any) -> Any:
    return typer.Option(
        *names, help=help, rich_help_panel=panel, metavar=metavar, show_default=False, **more
    )


READING, OUTPUTS = "Reading the file", "Outputs (- is standard output)"

Text = str | None
File = Annotated[str, typer.Argument(help="CSV, JSON Lines or Parquet; - is standard input.")]
Encoding = Annotated[Text, flag(READING, "NAME", "If not UTF-8, such as cp1252.")]
Decimal = Annotated[Text, flag(READING, "point|comma", "Where 1,234 is unclear.")]
DateOrder = Annotated[Text, flag(READING, "day_first|month_first", "Where 01/02 is unclear.")]
TimeUnit = Annotated[Text, flag(READING, "s|ms|us|ns", "Of an epoch outside 1990 to 2100.")]
Report = Annotated[Text, flag(OUTPUTS, "OUT", "A self-contained HTML page.")]
