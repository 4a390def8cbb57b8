"""A run from wherever it stands to its model and report: read, plan, run trials, deliver.

Each step is safe to repeat, and `resume` only runs them again.
"""

import shutil
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace

from archfront.data.summary import summarised
from archfront.errors import InputError, SearchError
from archfront.progress import Observer
from archfront.runs.run import SKETCHES_FILE, Run
from archfront.runs.spec import Plan, SearchSpec
from archfront.searching import backbones, delivery
from archfront.searching.budget import Clock, NeedsTime, too_small
from archfront.searching.context import Context
from archfront.searching.journal import Journal
from archfront.searching.schedulers import Scheduler, scheduler_for
from archfront.searching.spec import setup_for
from archfront.searching.staging import Workspace, opened
from archfront.searching.trial_loop import TrialLoop
from archfront.searching.updating import planning
from archfront.workers.pool import Resources


def carry_out(
    run: Run, spec: SearchSpec, resources: Resources, observer: Observer, resumed: bool, undo: Callable[[], None]
) -> None:
    """The caller holds the run's lock. `undo` is called if the spec is refused before any work is done."""
    clock = Clock(spec.budget, resources.started, run.facts.seconds or 0)
    if spec.from_run and not (run.facts.plan or Plan()).first_trial:  # its trials run one after another
        resources = replace(resources, workers=resources.workers or 1)
    observer.opened(run)
    run.database.interrupt_running()
    with ExitStack() as stack:
        try:
            journal = stack.enter_context(Journal(run, clock))
            workspace = stack.enter_context(opened(run, spec.request, resources, clock, observer, strict=not resumed))
            scheduler = _planned(run, spec, workspace, resumed)
        except (InputError, SearchError):
            stack.close()
            if not resumed:
                for folder in (run.backbone_folder, run.feature_folder, run.inherited_folder):
                    shutil.rmtree(folder, ignore_errors=True)
                (run.path / SKETCHES_FILE).unlink(missing_ok=True)
            undo()
            raise
        if not scheduler.plan.done:
            TrialLoop(run, scheduler, workspace, journal).go()
        delivery.best_trial(run)  # a round that gave none is not done
        run.facts.update(plan=replace(scheduler.plan, done=True), steps=workspace.pool.steps)
        journal.enter("testing")
        delivery.deliver(run, workspace)
        journal.write()
        delivery.finish(run)


def _planned(run: Run, spec: SearchSpec, workspace: Workspace, resumed: bool) -> Scheduler:
    """Stores all that the trials and a reader of the run need."""
    dataset, pool, clock, trials = workspace.dataset, workspace.pool, workspace.clock, run.trials
    is_new, plan = run.facts.setup is None, run.facts.plan or Plan()
    setup = setup_for(spec, dataset) if is_new else run.setup
    context = None
    if spec.from_run and not plan.first_trial and not plan.done:
        context = planning.context_of(run, spec, setup, workspace)
    if not context:
        at_hand = {} if plan.done else backbones.loaded(run, workspace, not resumed, setup.backbones)
        setup = replace(setup, backbones=setup.backbones | at_hand)
        context = Context.of(spec, setup, workspace, trials, [*at_hand], plan.first_trial)
    if is_new:
        context = scheduler_for(context, plan).fitted(clock.left, workspace.observer.remark)
    scheduler = scheduler_for(context, plan)
    has_results = any(trial.state == "complete" for trial in trials)
    while plan.is_exploring(trials) and (plan.bounds != (clock.budget, spec.trials) or not has_results):
        try:
            scheduler = replace(scheduler, plan=scheduler.planned(trials, clock.left))
            break
        except NeedsTime as need:
            if not resumed:
                raise too_small(clock.budget, clock.budget + need.seconds, need.cause, need.other_way) from None
            # It overruns its budget rather than end with nothing.
            clock.budget += (more := need.seconds + 1)
            workspace.observer.remark(f"Too little of the budget is left for a model, so it grows by {more:.0f}s.")
    scheduler = replace(scheduler, plan=replace(scheduler.plan, bounds=(clock.budget, spec.trials)))
    workers = [{"device": worker.label, "threads": worker.seat.threads} for worker in pool.workers]
    run.facts.update(
        spec=replace(spec, request=dataset.request, budget=clock.budget),
        setup=replace(context.setup, workers=workers, bfloat16=pool.seat.bfloat16),
        plan=scheduler.plan,
        manifest=dataset.manifest,
        data=summarised(dataset) | {"fingerprint": dataset.fingerprint},
        validation=workspace.validation,
        steps=pool.steps,
    )
    return scheduler
