"""What the record holds."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from dialsweep.dialogue import Json

FORMAT = 1

RunState = Literal["running", "complete", "pruned", "failed"]
Stage = Literal["search", "selection", "verdict"]
Verdict = Literal["better", "worse", "unclear"]


class Evaluation(BaseModel):
    score: float
    scores: dict[str, float]
    losses: dict[str, float]
    step: int
    seconds: float


class Run(BaseModel):
    """One training: a trial of the search, or that trial's config again on a fresh seed."""

    trial: int
    stage: Stage = "search"
    params: Json
    row: str | None = None
    seed: int
    pretraining: str | None = None
    threads: int | None = None
    tokenizer: str | None = None
    """Its folder under `tokenizers`."""
    state: RunState = "running"
    error: str | None = None
    step: int = 0
    steps: int = 0
    seconds: float = 0.0
    evaluations: list[Evaluation] = Field(default_factory=list)
    tests: dict[str, dict[str, float]] = Field(default_factory=dict)
    """The scores on each test set. Only verdict runs and grids have them."""
    weights: str | None = None
    """The file with the best evaluation's model, while it is kept."""
    labels: Json = Field(default_factory=dict)
    """That model's dev scores by label, for as long."""

    @property
    def name(self) -> str:
        return f"trial-{self.trial}" + ("" if self.stage == "search" else f"-seed-{self.seed}")

    @property
    def scores(self) -> list[float]:
        return [each.score for each in self.evaluations]

    @property
    def score(self) -> float | None:
        return max(self.scores, default=None)

    @property
    def whole_seconds(self) -> float:
        """What it takes, or would take, to its end. It must have begun."""
        return self.seconds * self.steps / self.step


class Pretraining(BaseModel):
    seconds: float = 0.0
    times: int = 0
    """How often this sweep has trained it: 0 if it was found in the cache."""
    under_way: bool = False
    error: str | None = None


class Dimension(BaseModel):
    kind: Literal["choice", "uniform", "loguniform", "int"]
    values: list[Any]


class Arm(BaseModel):
    trial: int
    scores: list[float]


class Comparison(BaseModel):
    verdict: Verdict
    set: str
    difference: float | None
    interval: tuple[float, float] | None
    winner: Arm
    default: Arm


class Confirmation(Comparison):
    finalists: list[Arm]
    """Their dev scores on the seeds that chose the winner."""
    other_sets: list[Comparison]
    failed_runs: int
    test_reads: int
    shared_pretraining: bool


class Record(BaseModel):
    format: int = FORMAT
    id: str
    name: str
    revision: int = 0
    state: Literal["running", "finished", "interrupted", "failed"] = "running"

    space: Json
    """With its paths relative to the sweep's folder."""
    last_folder: str = ""
    """Where that folder was, for paths that no longer lead anywhere after a move."""
    storage: str | None = None
    contents: dict[str, str]
    """Fingerprints of the data sets and encoders."""
    code: str

    task: str
    metric: str
    search: str
    dimensions: dict[str, Dimension]
    evaluations: int
    rungs: list[int]
    dev: str
    """The set that chooses, in words."""
    held_out: bool
    asked: int
    finalists: int

    seconds: float = 0.0
    trials: list[Run] = Field(default_factory=list)
    reruns: list[Run] = Field(default_factory=list)
    pretrainings: dict[str, Pretraining] = Field(default_factory=dict)
    confirmation: Confirmation | None = None
    tested: list[int] = Field(default_factory=list)
    """Every winner that has been scored on the test set."""

    @property
    def runs(self) -> list[Run]:
        return self.trials + self.reruns

    def ranked(self) -> list[Run]:
        """The complete trials, best first. The earlier wins a tie, as the defaults should."""
        complete = [trial for trial in self.trials if trial.state == "complete"]
        return sorted(complete, key=lambda trial: -max(trial.scores))

    def standings(self) -> list[Run]:
        """Like `ranked`, but once there is a confirmation its finalists lead, in its order."""
        leaders = [arm.trial for arm in self.confirmation.finalists] if self.confirmation else []
        rest = [trial for trial in self.ranked() if trial.trial not in leaders]
        return [self.trials[number] for number in leaders] + rest

    @property
    def best(self) -> Run | None:
        return next(iter(self.standings()), None)

    def best_run(self, trial: int) -> Run | None:
        """Among a trial and its reruns, the best on dev of those whose model is kept."""
        runs = [r for r in self.runs if r.trial == trial and r.state == "complete" and r.weights]
        return max(runs, key=lambda run: max(run.scores), default=None)
