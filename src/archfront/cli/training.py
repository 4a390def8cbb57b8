"""The commands that make a model."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from archfront.api import training as api
from archfront.cli import options as o
from archfront.cli import text


@o.with_request
def search(
    data: o.Data,
    budget: o.Budget = None,
    trials: o.Trials = None,
    epochs: o.Epochs = None,
    out: o.Out = None,
    from_run: Annotated[
        Path | None, Option("--from", metavar="RUN", help="Update this run's models for the data as it is now.")
    ] = None,
    space: o.Space = "auto",
    objectives: o.Objectives = None,
    limits: o.Limits = None,
    backbones: o.Backbones = None,
    no_pretrained: o.NoPretrained = False,
    optimizer: o.Optimizer = None,
    no_flip: o.NoFlip = False,
    no_pictures: o.NoPictures = False,
    device: o.Device = "auto",
    workers: o.Workers = None,
    cluster: o.Cluster = None,
    allow_unencrypted: o.AllowUnencrypted = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Search networks for labelled images, and train the best one."""
    run = api.search(
        data,
        budget=budget,
        trials=trials,
        epochs=epochs,
        out=out,
        from_run=from_run,
        space=space,
        objectives=objectives,
        limits=limits or (),
        optimizer=optimizer,
        backbones=backbones or (),
        pretrained=not no_pretrained,
        pictures=not no_pictures,
        flip=not no_flip,
        device=device,
        workers=workers,
        cluster=cluster,
        allow_unencrypted=allow_unencrypted,
        **reading,
    )
    print(text.summary(run))


def resume(
    path: o.RunPath,
    budget: Annotated[str | None, Option(help="Time to add, as 90s, 10m or 2h.")] = None,
    trials: Annotated[int | None, Option(help="Trials to add. Without --budget there is then no deadline.")] = None,
    data: Annotated[str | None, Option(help="Where the data is now, if it has moved.")] = None,
    test: Annotated[str | None, Option(help="Where the search's --test is now.")] = None,
    device: Annotated[str, Option(help="By default the search's own.", rich_help_panel=o.MACHINE_PANEL)] = "",
    workers: o.Workers = None,
    cluster: o.Cluster = None,
    allow_unencrypted: o.AllowUnencrypted = False,
) -> None:
    """Finish an interrupted run, or add time or trials to one."""
    from archfront.runs.run import Run
    from archfront.searching.delivery import is_whole

    is_idle = budget is None and trials is None and (run := Run(path)).finished and is_whole(run)
    run = api.resume(
        path,
        budget=budget,
        trials=trials,
        data=data,
        test=test,
        device=device,
        workers=workers,
        cluster=cluster,
        allow_unencrypted=allow_unencrypted,
    )
    print(f"{path} is finished. Add to it with --budget or --trials." if is_idle else text.summary(run))


@o.with_request
def train(
    source: o.Source,
    trial: o.TrialNumber = None,
    budget: o.Budget = None,
    epochs: Annotated[float | None, Option(help="How long. Without --budget there is then no deadline.")] = None,
    out: o.Out = None,
    checkpoint_every: Annotated[str, Option(help="How often the model so far is written.")] = "30s",
    no_flip: o.NoFlip = False,
    data: o.OtherData = None,
    device: o.Device = "auto",
    workers: Annotated[int | None, Option(hidden=True)] = None,  # one network takes one worker, with every core
    cluster: o.Cluster = None,
    allow_unencrypted: o.AllowUnencrypted = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Train one network fully, at its own size, on the run's data or on other data."""
    run = api.train(
        source,
        trial=trial,
        data=data,
        budget=budget,
        epochs=epochs,
        out=out,
        checkpoint_every=checkpoint_every,
        flip=not no_flip,
        device=device,
        cluster=cluster,
        allow_unencrypted=allow_unencrypted,
        **reading,
    )
    print(text.summary(run))


@o.with_request
def tune(
    source: o.Source,
    trial: o.TrialNumber = None,
    budget: o.Budget = None,
    trials: o.Trials = None,
    epochs: o.Epochs = None,
    out: o.Out = None,
    space: o.Space = "skippy-schedule",
    objectives: o.Objectives = None,
    optimizer: o.Optimizer = None,
    no_flip: o.NoFlip = False,
    data: o.OtherData = None,
    device: o.Device = "auto",
    workers: o.Workers = None,
    cluster: o.Cluster = None,
    allow_unencrypted: o.AllowUnencrypted = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Search the training schedule of one network, as a new run."""
    run = api.tune(
        source,
        trial=trial,
        data=data,
        budget=budget,
        trials=trials,
        epochs=epochs,
        out=out,
        space=space,
        objectives=objectives,
        optimizer=optimizer,
        flip=not no_flip,
        device=device,
        workers=workers,
        cluster=cluster,
        allow_unencrypted=allow_unencrypted,
        **reading,
    )
    print(text.summary(run))


def ensemble(
    run: o.RunPath,
    top: Annotated[int, Option(help="How many of the best trials.")] = 10,
    greedy: Annotated[bool, Option("--greedy", help="Keep only those that help on the validation split.")] = False,
    out: o.Out = None,
) -> None:
    """Average the best networks of a run into one model, without retraining."""
    print(text.ensemble_summary(api.ensemble(run, top=top, greedy=greedy, out=out)))
