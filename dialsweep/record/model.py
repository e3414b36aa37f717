"""What the record holds. Every class here is frozen: only `Ledger` makes a changed record."""

from collections.abc import Mapping
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from dialsweep.config.distributions import Distribution
from dialsweep.core.criterion import Criterion, paired_error
from dialsweep.core.dialogue import Json
from dialsweep.data.nouns import Nouns

FORMAT = 3

State = Literal["running", "complete", "pruned", "failed"]
Phase = Literal["search", "selection", "verdict"]
Verdict = Literal["better", "worse", "unclear"]
End = Literal["low", "high"]

OUT_OF_TIME = "--hours left no time for it. Run the same command again to train it."
"""The `error` of a job that was put off. Nothing went wrong, so nobody is told that it failed."""


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Evaluation(Frozen):
    score: float
    """By the sweep's criterion."""
    scores: Mapping[str, float]
    losses: Mapping[str, float]
    step: int
    seconds: float
    is_fold: bool = False
    """Whether its scores are those of all the folds so far, and so replace the earlier ones."""


class Entry(Frozen):
    """What the record knows of one job, whatever its stage."""

    state: State = "running"
    """A job that waits for another is `running` too. `pruned` means stopped early."""
    error: str | None = None
    can_retry: bool = False
    """Whether it failed for a cause outside the sweep, so that a resumed sweep tries it again."""
    needs: Mapping[str, str] = Field(default_factory=dict)
    """The names of the jobs whose results it reads, by what they are to it."""
    threads: int | None = None
    tokenizer: str | None = None
    """The folder under `tokenizers` that goes with its model."""
    step: int = 0
    steps: int = 0
    seconds: float = 0.0
    evaluations: tuple[Evaluation, ...] = ()
    weights: str | None = None
    """The file with the model of the best evaluation. Cleared when that file is deleted."""
    labels: Json = Field(default_factory=dict)
    """The dev scores of that model for each label. They are kept while its trial can still win."""
    files: tuple[str, ...] = ()
    """The other files in its folder that are kept."""
    output: Json = Field(default_factory=dict)
    """What its stage returned."""

    @property
    def scores(self) -> list[float]:
        return [each.score for each in self.evaluations]

    @property
    def score(self) -> float | None:
        return self.best_evaluation.score if self.evaluations else None

    @property
    def best_evaluation(self) -> Evaluation:
        if self.evaluations[-1].is_fold:
            return self.evaluations[-1]
        return Criterion.ranked(self.evaluations, lambda each: each.score)[0]

    @property
    def tests(self) -> dict[str, dict[str, float]]:
        """The scores on each test set, for a job that read them."""
        return self.output.get("tests", {})

    @property
    def whole_seconds(self) -> float:
        """What the job takes, or would take, to reach its end. It must have begun."""
        return self.seconds * (1 if self.state == "complete" else self.steps / self.step)


class Run(Entry):
    """One fine-tuning: a trial of the search, or that trial's config again on a fresh seed."""

    trial: int
    phase: Phase = "search"
    params: Json
    row: str | None = None
    seed: int
    is_listed: bool = False
    """Whether `start_with` or `--from` gave its params."""

    @property
    def name(self) -> str:
        return f"trial-{self.trial}" + ("" if self.phase == "search" else f"-seed-{self.seed}")

    @property
    def title(self) -> str:
        return self.name.replace("-", " ")


class Result(Entry):
    """A job that is not a run: a pretraining, the baseline, a student, and so on."""

    name: str
    stage: str
    title: str
    shared: bool = False
    """Whether it is stored outside the sweep's folder, where other sweeps find it."""
    times: int = 0
    """How often this sweep has completed it. That is 0 for a result that it found stored."""
    role: Literal["model", "baseline", "measurement"] | None = None
    settings: Json = Field(default_factory=dict)
    findings: tuple[str, ...] = ()
    """Sentences from its stage, for the report and the model card."""


class Arm(Frozen):
    """One config's scores over several seeds."""

    trial: int
    scores: list[float]


class Comparison(Frozen):
    """The winning config against the defaults, over fresh seeds, on one set."""

    verdict: Verdict
    set: str
    difference: float | None
    interval: tuple[float, float] | None
    winner: Arm
    default: Arm


class Confirmation(Comparison):
    finalists: list[Arm]
    """Their scores on the seeds that chose the winner. One that clearly lost has fewer."""
    other_sets: list[Comparison]
    failed_runs: int
    test_reads: int
    shared_pretraining: bool


class BaselineComparison(Frozen):
    """One model against one baseline, on one set and on the kind of label that both give."""

    verdict: Verdict
    set: str
    model: str
    baseline: str
    model_score: float
    baseline_score: float
    interval: tuple[float, float]
    """The 95% interval of the difference, by a paired bootstrap over the dialogues."""
    turn_labels_only: bool
    """Whether the model also tags spans, which the baseline cannot, and which are left out."""
    other_scores: tuple[float, float] | None = None
    """The model's and the baseline's scores by the metric that the sweep does not choose by."""

    @property
    def is_below(self) -> bool:
        return self.model_score < self.baseline_score


class Estimate(Frozen):
    """The exported model's score in the new domain, from turns that its trial had not learnt."""

    by: Literal["cross-validation", "dev"]
    score: float
    """By the sweep's metric, less what the winner gained by being the best of several."""
    interval: tuple[float, float]
    """It holds the true score 95 times in 100."""
    macro_f1: float
    turns: int
    dialogues: int
    """How many turns and dialogues it rests on."""
    never_held_out: int
    """How many labelled turns had to stay in training, such as a label's only examples."""
    unscored: list[str]
    """The labels that only those turns have."""


class LossWords(Frozen):
    """Kept in the record, so that a report can explain a plug-in's loss without importing it."""

    title: str
    explanation: str


class Record(Frozen):
    """A sweep's whole state, and the only truth about it.

    Every command but `run` reads nothing else. The sampler, the rungs and the confirmation are
    worked out from it anew, so starting, resuming and extending a sweep are one path.
    """

    format: int = FORMAT
    id: str = ""
    name: str = ""
    revision: int = 0
    restarts: int = 0
    """How often a change to the code has made the sweep do finished work again."""
    state: Literal["running", "finished", "interrupted", "failed"] = "running"

    space: Json = Field(default_factory=dict)
    """Its paths are relative to the sweep's folder."""
    assumed: Json = Field(default_factory=dict)
    """Dotted keys whose default has changed since the sweep began, with the value it had then."""
    last_folder: str = ""
    """Where that folder was, for paths that no longer lead anywhere after a move."""
    storage: str | None = None
    contents: Mapping[str, str] = Field(default_factory=dict)
    """Fingerprints of the encoders, and of the data sets as they were read."""
    reading: int = 1
    """The version of the code that read the sets."""
    files: str | None = None
    """A fingerprint of the data files' bytes. A record of format 2 has none."""
    versions: Mapping[str, int | str] = Field(default_factory=dict)
    """The versions of tokenizing, the stages and the losses that made every result here."""

    task: str = ""
    metric: str = "f1"
    choose_by: str = "dev"
    refits: bool = False
    """Whether the model to export learns every label, in a job of its own after the search."""
    search: str = "tpe"
    dimensions: Mapping[str, Distribution] = Field(default_factory=dict)
    losses: Mapping[str, LossWords] = Field(default_factory=dict)
    """For each loss that the space can switch on, by its dotted key."""
    evaluations: int = 0
    rungs: tuple[int, ...] = ()
    dev: str = ""
    """The dev set, in words."""
    held_out: bool = False
    nouns: Nouns = Nouns()
    """The user's words for a label, a turn and a dialogue."""
    asked: int = 0
    finalists: int = 0
    search_closed: str | None = None
    """Why no more trials are drawn, where that is before `asked` is reached."""
    started_from: str | None = None
    """The id of the sweep that `--from` named. It is empty where format 2 did not say which."""
    inherited: tuple[Json, ...] = ()
    """The params of another sweep's best trials, which this one tries first."""

    seconds: float = 0.0
    trials: tuple[Run, ...] = ()
    reruns: tuple[Run, ...] = ()
    results: tuple[Result, ...] = ()
    confirmation: Confirmation | None = None
    baseline_comparisons: tuple[BaselineComparison, ...] = ()
    estimate: Estimate | None = None
    test_readings: tuple[str, ...] = ()
    """Names each choice of a winner and students that has been scored on the test set."""

    @property
    def criterion(self) -> Criterion:
        return Criterion(self.metric, self.choose_by)

    @property
    def runs(self) -> tuple[Run, ...]:
        return self.trials + self.reruns

    @property
    def entries(self) -> dict[str, Run | Result]:
        """Every job that the sweep has met, by name."""
        every: tuple[Run | Result, ...] = (*self.runs, *self.results)
        return {each.name: each for each in every}

    @property
    def pretrainings(self) -> dict[str, Result]:
        return {each.name: each for each in self.results if each.stage == "pretrain"}

    def pretraining_of(self, run: Run) -> str | None:
        """The pretraining that the run started from, by itself or through its old-domain run."""
        start = self.entries.get(run.needs["old domain"], run) if "old domain" in run.needs else run
        return start.needs.get("pretraining")

    @property
    def put_off(self) -> list[str]:
        """The titles of the jobs that `--hours` left no time for."""
        return [each.title for each in self.results if each.error == OUT_OF_TIME]

    @property
    def wants_trials(self) -> bool:
        return not self.search_closed and len(self.trials) < self.asked

    @property
    def favoured(self) -> Run | None:
        """The defaults of a search that refits. Among few labels, a small lead is only luck."""
        first = next(iter(self.trials), None) if self.search != "grid" else None
        return (
            first if first and first.state == "complete" and "jackknife" in first.output else None
        )

    def may_win(self, trial: Run) -> bool:
        """A complete trial must lead the `favoured` one by more than a paired standard error."""
        defaults = self.favoured
        if not defaults or trial.trial == 0 or "jackknife" not in trial.output:
            return True
        lead = trial.best_evaluation.score - defaults.best_evaluation.score
        return lead > paired_error(trial.output["jackknife"], defaults.output["jackknife"])

    def ranked(self) -> list[Run]:
        """The complete trials, best first. The earlier wins a tie, as the defaults should."""
        ranked = best_first(self.trials)
        if ranked and not self.may_win(ranked[0]):
            ranked.sort(key=lambda each: each.trial != 0)
        return ranked

    def standings(self) -> list[Run]:
        """Like `ranked`, but once there is a confirmation its finalists lead, in its order."""
        leaders = [arm.trial for arm in self.confirmation.finalists] if self.confirmation else []
        rest = [trial for trial in self.ranked() if trial.trial not in leaders]
        return [self.trials[number] for number in leaders] + rest

    @property
    def best(self) -> Run | None:
        return next(iter(self.standings()), None)

    def best_run(self, trial: int) -> Run | None:
        """Among a trial and its reruns, the best of those whose model is kept."""
        kept = tuple(run for run in self.runs if run.trial == trial and run.weights)
        return next(iter(best_first(kept)), None)


def best_first(runs: tuple[Run, ...]) -> list[Run]:
    """The complete runs, in the criterion's order."""
    complete = (run for run in runs if run.state == "complete")
    return Criterion.ranked(complete, lambda run: run.best_evaluation.score)
