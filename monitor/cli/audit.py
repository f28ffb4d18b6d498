"""`audit`."""

from typing import Annotated

import typer

from monitor.cli.flags import OUTPUTS, Decimal, Encoding, File, Report, Text, flag

FIELDS, METHODS = "Fields", "Methods"


def register(app: typer.Typer) -> None:
    app.command()(audit)


def audit(
    file: File,
    features: Annotated[Text, flag(FIELDS, "A,B", "Those to judge. Default: inferred.")] = None,
    ignore: Annotated[Text, flag(FIELDS, "A,B", "Those to leave out.")] = None,
    target: Annotated[Text, flag(FIELDS, "FIELD", "A number that the others predict.")] = None,
    segment: Annotated[Text, flag(FIELDS, "FIELD", "Each value has its own level.")] = None,
    sensitive: Annotated[Text, flag(FIELDS, "A,B", "Judged, but in no output.")] = None,
    detectors: Annotated[Text, flag(METHODS, "A,B", "Such as tukey,dbscan.")] = None,
    votes: Annotated[
        int | None, flag(METHODS, "N", "Flags that make an outlier. Default: 40%.", min=1)
    ] = None,
    robust: Annotated[
        bool, flag(METHODS, "", "Let no outlier hide another from zscore, pca, dbscan.", "--robust")
    ] = False,
    contamination: Annotated[Text, flag(METHODS, "SHARE", "Presumed bad. Default: 0.05.")] = None,
    eps: Annotated[Text, flag(METHODS, "SD", "For dbscan. Default: the elbow.")] = None,
    min_samples: Annotated[Text, flag(METHODS, "N", "For dbscan. Default: fields + 1.")] = None,
    clusters: Annotated[Text, flag(METHODS, "N", "For kmeans. Default: 8.")] = None,
    cook: Annotated[Text, flag(METHODS, "3x_mean|4/n", "The cut-off of Cook's distance.")] = None,
    json: Annotated[Text, flag(OUTPUTS, "OUT", "Every method's flags, and the figures.")] = None,
    report: Report = None,
    clean: Annotated[Text, flag(OUTPUTS, "OUT", "The file with its outliers treated.")] = None,
    treatment: Annotated[
        Text, flag(OUTPUTS, "HOW", "flag (default), cap, winsorise, missing, weight, quarantine.")
    ] = None,
    deviations: Annotated[Text, flag(OUTPUTS, "K", "Where cap cuts. Default: 3.")] = None,
    tail: Annotated[Text, flag(OUTPUTS, "SHARE", "Where winsorise cuts. Default: 0.01.")] = None,
    encoding: Encoding = None,
    decimal: Decimal = None,
) -> None:
    """Find the outliers in a file, to vet training data before it becomes a baseline."""
    from monitor.audit.method import METHODS as DEFAULT
    from monitor.audit.run import run
    from monitor.config.load import stream_settings

    hidden = [name.strip() for name in sensitive.split(",")] if sensitive else []
    settings = stream_settings(
        {
            "domain": "economic",  # any whose records are unordered; an audit has no cadence
            "features": features,
            "ignore": ignore,
            "target": target,
            "segment": segment,
            "fields": {name: {"sensitive": True} for name in hidden},
            "input": {"encoding": encoding, "decimal": decimal},
            "novelty": {
                "detectors": detectors or list(DEFAULT),
                "contamination": contamination,
                "eps": eps,
                "min_samples": min_samples,
                "clusters": clusters,
                "cook": cook,
            },
            "outliers": {"treatment": treatment, "deviations": deviations, "tail": tail},
        }
    )
    outputs = {"json": json, "report": report, "clean": clean}
    run(file, settings, robust, votes, {name: path for name, path in outputs.items() if path})
