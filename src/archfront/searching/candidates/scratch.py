"""Networks of the preset's space, trained from random weights."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean

from archfront.optimize import Config
from archfront.runs.trial import Trial
from archfront.searching.candidates.ablations import Ablations, loss_z_score
from archfront.searching.candidates.candidate import Candidate, Proposal, Slot, Stretch
from archfront.searching.candidates.mirrors import SHOWN_FLIPS
from archfront.searching.candidates.optimizing import proposed
from archfront.searching.candidates.sizing import Sizer
from archfront.training.recipe import FLIP_AXES
from archfront.workers.jobs import Train

LONGER = 1.5  # from this factor on, a trial counts as longer than another
WINNING_Z = 3  # over the baseline and its variations: the best of a few dozen noisy scores is mostly luck
FINAL_ATTEMPTS = 2
UNTRIED_EPOCHS = 4  # that the baseline is taken to suit, where no trial tells


class Scratch(Candidate):
    kind, turn = "scratch", 1

    def exploring(self, trials: Sequence[Trial], slot: Slot) -> Iterator[Proposal]:
        context, ranking = self.context, self.context.ranking(trials)
        own = [trial for trial in trials if trial.kind == self.kind and trial.stage == "explore"]

        def excess(config: Config) -> float:
            return len(ranking.vetoed_flips(config)) + slot.excess(context.design(config))

        if own and context.backbones and (context.favours_pretrained(trials) or _awaits_probe(trials)):
            return
        known = (*Ablations(context, own).open(slot), *self._promotions(own, slot))
        yield from (proposal for proposal in known if excess(proposal.config) <= 0)
        if config := proposed(context, own, excess, slot):
            yield Proposal(config, "proposal")

    def final(self, trials: Sequence[Trial], stretch: Stretch) -> Proposal | None:
        """A design scaled for the time or, if the best trial has had about as much, more training for that."""
        finals, seconds = [trial.state for trial in stretch.of(self.kind)], stretch.seconds
        is_outdone = trials and self.context.favours_pretrained(trials)
        if "complete" in finals or len(finals) >= FINAL_ATTEMPTS or is_outdone:
            return None
        ranked = [trial for trial in self.context.ranking(trials).ranked if trial.kind == self.kind]
        best = next((trial for trial in ranked if trial.role != "refit"), None)
        if best and best.role == "unvalidated":  # it cannot be validated by training on, only outdone
            return self._scaled(trials, seconds) if LONGER * seconds >= best.values["time"] else None
        if best:
            epochs = seconds / self.context.costs.epoch_seconds(self.design(best), alone=True)
            goes_on = epochs < LONGER * (best.epochs or 0)
            if (trials[-1].stage, trials[-1].state) == ("final", "failed"):  # then the other way
                goes_on = not trials[-1].goes_on
            if goes_on:
                return Proposal(best.config, "continued", [best.number])
        return self._scaled(trials, seconds)

    def closing(self, trials: Sequence[Trial], stretch: Stretch) -> Proposal | None:
        return self.refit(trials, stretch)

    def job(self, trial: Trial, within: float) -> Train:
        """Only a model that never trained with flips can show what they do to the labels."""
        is_witness = trial.stage == "explore" and trial.role != "proposal" and not any(map(trial.config.get, FLIP_AXES))
        is_open = self.context.spec.has_baseline and FLIP_AXES.keys() & self.context.setup.preset.parameters
        job = super().job(trial, within)
        assert isinstance(job, Train)
        return replace(job, flips=[*SHOWN_FLIPS.values()] if is_witness and is_open else [])

    def _promotions(self, own: Sequence[Trial], slot: Slot) -> Iterator[Proposal]:
        """At full length: the optimiser's best, and as the mark to beat, the baseline with what the ablations found."""
        if not (slot.window and slot.longest and LONGER * slot.window[1] > slot.longest):
            return
        ablations, length = Ablations(self.context, own), {"seconds": slot.window[1]}
        done = {trial.role for trial in own if LONGER * trial.config["seconds"] > slot.longest}
        ranked = self.context.ranking(own).ranked
        if "promotion" not in done and (best := next((t for t in ranked if t.role == "proposal"), None)):
            sized = Sizer(self.context, slot.window[1]).scaled(best.config, best.epochs or UNTRIED_EPOCHS)
            yield Proposal(sized | length, "promotion", [best.number])
        if "improved" not in done and ablations.control and ablations.adopted:
            yield Proposal(ablations.improved | length, "improved", [ablations.control.number])

    def _scaled(self, trials: Sequence[Trial], seconds: float) -> Proposal:
        sized = self.sized(trials, seconds)
        return sized._replace(config=Sizer(self.context, seconds, alone=True).mirror_averaging(sized.config))

    def sized(self, trials: Sequence[Trial], seconds: float) -> Proposal:
        """What exploring found, at the size that suits the seconds."""
        context = self.context
        own = [trial for trial in trials if trial.kind == self.kind and trial.stage == "explore"]
        ablations, best = Ablations(context, own), next(iter(context.ranking(own).ranked), None)
        family = [t for t in own if t.state == "complete" and t.role not in ("proposal", "promotion")]
        mark = min(family, key=lambda trial: fmean(trial.losses), default=None)
        basis, config = ablations.control or mark, ablations.improved
        if best and (mark is None or (loss_z_score(best, mark) > WINNING_Z and best not in family)):
            basis, config = best, best.config | ablations.flips
        sizer = Sizer(context, seconds, alone=True)
        config = sizer.scaled(config, (basis and basis.epochs) or UNTRIED_EPOCHS, ablations.distortions)
        return Proposal(config, "scaled", [basis.number] if basis else [])


def _awaits_probe(trials: Sequence[Trial]) -> bool:
    """The baseline and the first probe settle whether more trials from scratch are worth their time."""
    probes = [trial for trial in trials if trial.kind == "probe"]
    return bool(probes) and any(t.state == "running" for t in trials if t.kind == "probe" or t.role == "baseline")
