"""Which trial comes next, and for how long."""

from archfront.runs.spec import Plan
from archfront.searching.candidates.candidate import all_kinds
from archfront.searching.context import Context
from archfront.searching.schedulers.fixed_epochs import FixedEpochScheduler
from archfront.searching.schedulers.rungs import RungScheduler
from archfront.searching.schedulers.scheduler import Scheduler
from archfront.searching.schedulers.single import SingleScheduler

__all__ = ["Scheduler", "scheduler_for"]


def scheduler_for(context: Context, plan: Plan) -> Scheduler:
    if context.spec.command == "train":
        return SingleScheduler(context, all_kinds(context), plan)
    if context.setup.preset.epochs is None:
        return RungScheduler(context, all_kinds(context), plan)
    return FixedEpochScheduler(context, all_kinds(context), plan)
