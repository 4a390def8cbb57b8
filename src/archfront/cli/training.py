"""The commands that make a model."""

from typing import TYPE_CHECKING, Annotated

from typer import Context, Option

from archfront.cli import options as o
from archfront.cli import text

if TYPE_CHECKING:
    from archfront.data.request import Request


@o.with_request
def search(
    context: Context,
    data: o.Data,
    budget: o.Budget = None,
    trials: o.Trials = None,
    epochs: o.Epochs = None,
    out: o.Out = None,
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
    *,
    request: "Request",
) -> None:
    """Search networks for labelled images, and train the best one."""
    from archfront.progress import displayed
    from archfront.searching import api
    from archfront.searching.spec import Options
    from archfront.workers.pool import Resources

    options = Options(
        space,
        objectives,
        limits or (),
        optimizer,
        trials,
        epochs,
        not no_flip,
        budget,
        backbones or (),
        not no_pretrained,
        not no_pictures,
    )
    with displayed(cluster=cluster) as observer:
        run = api.search(request, options, Resources(device, workers, cluster, context.obj), out, observer)
    print(text.summary(run))


def resume(
    context: Context,
    path: o.RunPath,
    budget: Annotated[str | None, Option(help="Time to add, as 90s, 10m or 2h.")] = None,
    trials: Annotated[int | None, Option(help="Trials to add. Without --budget there is then no deadline.")] = None,
    data: Annotated[str | None, Option(help="Where the data is now, if it has moved.")] = None,
    test: Annotated[str | None, Option(help="Where the search's --test is now.")] = None,
    device: Annotated[str, Option(help="By default the search's own.", rich_help_panel=o.MACHINE_PANEL)] = "",
    workers: o.Workers = None,
    cluster: o.Cluster = None,
) -> None:
    """Finish an interrupted run, or add time or trials to one."""
    from archfront.progress import displayed
    from archfront.runs.run import Run
    from archfront.searching import api
    from archfront.workers.pool import Resources

    run = Run(path)
    with displayed(cluster=cluster) as observer:
        resumed = api.resume(
            run, budget, trials, data, test, Resources(device, workers, cluster, context.obj), observer
        )
    print(text.summary(run) if resumed else f"{path} is finished. Add to it with --budget or --trials.")


@o.with_request
def train(
    context: Context,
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
    *,
    request: "Request",
) -> None:
    """Train one network fully, at its own size, on the run's data or on other data."""
    from archfront.progress import displayed
    from archfront.searching import api
    from archfront.searching.origins import origin_of
    from archfront.searching.spec import Options
    from archfront.workers.pool import Resources

    origin, options = origin_of(source, trial, request), Options(epochs=epochs, flip=not no_flip, budget=budget)
    with displayed(cluster=cluster) as observer:
        run = api.train(
            origin, options, checkpoint_every, Resources(device, workers, cluster, context.obj), out, observer
        )
    print(text.summary(run))


@o.with_request
def tune(
    context: Context,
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
    *,
    request: "Request",
) -> None:
    """Search the training schedule of one network, as a new run."""
    from archfront.progress import displayed
    from archfront.searching import api
    from archfront.searching.origins import origin_of
    from archfront.searching.spec import Options
    from archfront.workers.pool import Resources

    origin = origin_of(source, trial, request, from_scratch=True)
    options = Options(space, objectives, (), optimizer, trials, epochs, not no_flip, budget)
    with displayed(cluster=cluster) as observer:
        run = api.tune(origin, options, Resources(device, workers, cluster, context.obj), out, observer)
    print(text.summary(run))


def ensemble(
    run: o.RunPath,
    top: Annotated[int, Option(help="How many of the best trials.")] = 10,
    greedy: Annotated[bool, Option("--greedy", help="Keep only those that help on the validation split.")] = False,
    out: o.Out = None,
) -> None:
    """Average the best networks of a run into one model, without retraining."""
    from archfront.progress import displayed
    from archfront.runs.run import Run
    from archfront.searching.ensembling import make_ensemble

    with displayed() as observer:
        made = make_ensemble(Run(run), top, greedy, out, observer)
    print(text.ensemble_summary(made))
