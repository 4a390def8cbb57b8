"""Which trial comes next, and for how long."""

from archfront.runs.spec import Plan
from archfront.searching.candidates.candidate import all_kinds
from archfront.searching.candidates.inherited import inheriting_kinds
from archfront.searching.context import Context
from archfront.searching.schedulers.fixed_epochs import FixedEpochScheduler
from archfront.searching.schedulers.rungs import RungScheduler
from archfront.searching.schedulers.scheduler import Scheduler
from archfront.searching.schedulers.single import SingleScheduler
from archfront.searching.schedulers.update import UpdateScheduler

__all__ = ["Scheduler", "scheduler_for"]


def scheduler_for(context: Context, plan: Plan) -> Scheduler:
    if context.heirlooms:
        return UpdateScheduler(context, inheriting_kinds(context), plan)
    if context.spec.command == "train" or not context.setup.preset.parameters:
        return SingleScheduler(context, all_kinds(context), plan)
    if context.setup.preset.epochs is None:
        return RungScheduler(context, all_kinds(context), plan)
    return FixedEpochScheduler(context, all_kinds(context), plan)
