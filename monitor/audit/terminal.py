"""An audit's summary, for a person at a terminal."""

from collections import Counter
from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from monitor.audit.summary import Summary
from monitor.errors import printable
from monitor.words import counted, number, percent

SHOWN = ("mean", "sd", "min", "median", "max")
STRANGEST = 5
MOST_FIELDS = 20  # whose statistics are shown


def show(summary: Summary, console: Console) -> None:
    def say(words: str, style: str = "") -> None:
        console.print(Text(printable(words), style))

    share = percent(len(summary.outliers) / summary.rows)
    say(f"{counted(len(summary.outliers), 'outlier')} in {summary.rows:,} rows ({share})", "bold")
    say(f"An outlier is flagged by at least {summary.votes} of {len(summary.flagged)} methods.")
    for reason, count in Counter(summary.rejected.values()).items():
        say(f"{counted(count, 'more row')} could not be read: {reason}.", "yellow")
    if invalid := [f"{name} ({len(rows):,})" for name, rows in summary.invalid.items()]:
        say(f"Values that are no number, and count as missing: {', '.join(invalid)}.", "yellow")
    if skipped := [f"{name} ({why})" for name, why in summary.skipped.items() if why != "ignored"]:
        say(f"Not judged: {', '.join(skipped)}.")

    methods = [[name, len(rows), summary.rules[name]] for name, rows in summary.flagged.items()]
    console.print(_table("Flags", ["method", "rows", "rule"], methods, text=(0, 2)))
    if len(methods) > 1:
        # Numbered, and each pair once, so that it fits 80 columns.
        overlap = [
            [f"{i + 1:>2} {name}", *list(line.values())[:i]]
            for i, (name, line) in enumerate(summary.overlap.items())
        ]
        heads = ["", *map(str, range(1, len(methods)))]
        console.print(_table("Rows that two methods both flag", heads, overlap))
    if summary.statistics:
        blames = Counter(name for each in summary.outliers for name in each.features)
        shown = sorted(summary.statistics, key=lambda name: -blames[name])[:MOST_FIELDS]
        lines = [
            [label, rows, *(figures.get(key) for key in SHOWN)]
            for name, both in summary.statistics.items()
            if name in shown
            for label, rows, figures in (
                (name, "all", both.all),
                ("", "kept", both.without_outliers),
            )
        ]
        title = "Statistics of all rows, and of those kept without the outliers"
        console.print(_table(title, ["field", "rows", *SHOWN], lines, text=(0, 1)))
        if more := len(summary.statistics) - len(shown):
            say(f"... and {more:,} that are blamed less: see --json or --report")
    if summary.pca and len(shares := summary.pca["explained_variance"]) >= 4:
        first, last = percent(sum(shares[:2])), percent(sum(shares[-2:]))
        console.print()
        say(f"The first two components hold {first} of the variance, and the last two {last}.")
    if summary.outliers:
        strangest = [
            [str(each.row), len(each.methods), ", ".join(each.features[:6])]
            for each in summary.outliers[:STRANGEST]
        ]
        title = "The strangest rows, counted from 0"
        console.print(_table(title, ["row", "methods", "because of"], strangest, text=(2,)))


def _table(
    title: str, heads: list[str], lines: Iterable[Iterable[object]], text: tuple[int, ...] = (0,)
) -> Table:
    table = Table(
        title=f"\n{title}",
        title_justify="left",
        title_style="bold",
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
        min_width=len(title),
    )
    for i, head in enumerate(heads):
        table.add_column(head, justify="left" if i in text else "right", overflow="fold")
    for line in lines:
        cells = (number(c) if isinstance(c, int | float | None) else str(c) for c in line)
        table.add_row(*(Text(printable(cell)) for cell in cells))
    return table
