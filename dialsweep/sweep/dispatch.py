"""Turns runs into jobs that any worker can perform."""

from dialsweep.config.schema import Config
from dialsweep.location import Location
from dialsweep.prepare.prepared import Prepared
from dialsweep.record.confirmation import DEV
from dialsweep.record.folder import SNAPSHOT, SweepFolder
from dialsweep.record.model import Record, Run
from dialsweep.sweep.capacity import Capacity
from dialsweep.sweep.jobs import Job
from dialsweep.sweep.setup import Setup
from dialsweep.training.pretraining import StoredEncoder
from dialsweep.training.recipe import Recipe, SampleSettings


class Dispatch:
    def __init__(self, setup: Setup, folder: SweepFolder, record: Record) -> None:
        self._setup = setup
        self._folder = folder
        self._record = record
        self.witness = folder.home(record) / SNAPSHOT

    def stage(self) -> None:
        """Puts the tokenizers with the sweep, and the base encoders where the workers see them."""
        for base in {each.base.fingerprint: each.base for _, each in self._setup.variants}.values():
            (self._folder.home(self._record) / "tokenizers" / base.tokenizer.name).upload(
                base.tokenizer.iterdir()
            )
            if storage := self._setup.settings.storage:
                (Location(storage) / "bases" / base.fingerprint).upload(base.files)

    def encoder(self, key: str) -> StoredEncoder:
        return StoredEncoder.under(self._setup.settings.storage, key)

    def _job(self, config: Config, prepared: Prepared, given: Capacity, **fields: object) -> Job:
        storage, base = self._setup.settings.storage, prepared.base
        recipe = {key: value for key, value in config if key in Recipe.model_fields}
        recipe["data"] = config.data.model_dump(include=set(SampleSettings.model_fields))
        recipe["threads"] = config.threads or given.cpu
        shards = {key: each for key, each in prepared.shards.items() if not key.startswith("test")}
        return Job.model_validate(
            {
                "recipe": recipe,
                "base": (Location(storage) / "bases" / base.fingerprint).uri
                if storage
                else str(base.folder),
                "vocabulary": base.vocabulary,
                "shards": {
                    key: each.key
                    for key, each in (shards | {"unlabeled": prepared.unlabeled}).items()
                },
                "witness": self.witness.uri,
                "cpu": given.cpu,
                "gpu": given.gpu,
            }
            | fields
        )

    def measuring(self, config: Config, name: str, given: Capacity) -> Job:
        return self._job(config, self._setup.prepare(config), given, kind="measure", name=name)

    def pretraining(self, run: Run, key: str, given: Capacity) -> Job:
        config = self._setup.config(run).model_copy(
            update={"threads": self._setup.space.default.threads}
        )
        stored = self.encoder(key).folder.uri
        return self._job(
            config, self._setup.prepare(config), given, kind="pretrain", name=key, pretrained=stored
        )

    def finetuning(self, run: Run, given: Capacity) -> Job:
        """The test sets reach a worker only in a grid, or once the winner has been chosen."""
        config = self._setup.config(run)
        prepared = self._setup.prepare(config)
        scored = prepared.tests if self._setup.grid else {}
        if run.stage == "verdict":
            scored = prepared.tests or {DEV: prepared.shards["dev"]}
        run.tokenizer = prepared.base.tokenizer.name
        return self._job(
            config,
            prepared,
            given,
            kind="finetune",
            name=run.name,
            folder=self._folder.run_folder(self._record, run).uri,
            pretrained=self.encoder(run.pretraining).folder.uri if run.pretraining else None,
            scored={name: each.key for name, each in scored.items()},
        )
