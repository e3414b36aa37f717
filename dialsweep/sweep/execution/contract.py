"""How any worker performs a job, and what it reports."""

import socket
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from dialsweep.batches.shards import Corpus
from dialsweep.config.plugins import install_plugins
from dialsweep.messages.errors import BadLoss, Diverged, InputError, is_full_disk
from dialsweep.settings.recipe import Recipe
from dialsweep.stages.job import Assignment, Finished, Work
from dialsweep.stages.stage import stages
from dialsweep.storage.location import Location
from dialsweep.training.finetuning import Evaluated
from dialsweep.training.hardware import is_out_of_memory, torch_resources
from dialsweep.training.loop import Notice, Progress


@dataclass(frozen=True)
class Failure:
    kind: Literal["job", "memory", "file", "worker", "node", "storage"]
    """What was at fault. `Scheduler` says what follows from each."""
    text: str


class Event(BaseModel):
    """One message from a worker. Exactly one field is set."""

    progress: Progress | None = None
    notice: Notice | None = None
    evaluated: Evaluated | None = None
    finished: Finished | None = None
    failure: Failure | None = None


Events = Generator[Event, None, None]


def perform(assignment: Assignment, open_shards: Callable[[str], Corpus]) -> Events:
    if Location(assignment.driver_file).size() is None:
        raise FileNotFoundError(f"{assignment.driver_file} is not there")
    install_plugins(assignment.plugins)
    work = Work(assignment, Recipe.model_validate(assignment.recipe), open_shards)
    with torch_resources(work.recipe.threads, gpu=assignment.gpu > 0):
        for happened in stages()[assignment.stage].run(work):
            yield Event.model_validate({type(happened).__name__.lower(): happened})


def _storage_works(assignment: Assignment) -> bool:
    try:
        Location(assignment.driver_file).read(1)
        Location(assignment.folder).probe()
    except OSError:
        return False
    return True


def failure_of(error: Exception, assignment: Assignment) -> Failure:
    text, host = next(iter(str(error).strip().splitlines()), ""), socket.gethostname()
    if is_out_of_memory(error):
        return Failure("memory", f"out of memory ({text[:120] or 'MemoryError'})")
    if is_full_disk(error):
        fix = "Free some space there. Nothing is lost: the same command resumes the sweep."
        return Failure("storage", f"on {host}, in {assignment.folder}: {text}.\n{fix}")
    if isinstance(error, Diverged | BadLoss):
        return Failure("job", text)
    if not isinstance(error, OSError | InputError):
        return Failure("job", f"{type(error).__name__}: {text}")
    if _storage_works(assignment):
        return Failure("file", f"on {host}: {text.rstrip('.')}")
    fix = "With more than one node, sweep.storage must be a folder or bucket that all can write to."
    return Failure("storage", f"on {host}: {text}\n{fix}")


def guarded(events: Events, assignment: Assignment) -> Events:
    """An error ends the job and not its worker, which would take seconds to start again."""
    try:
        yield from events
        return
    except Exception as error:
        failure = failure_of(error, assignment)
    yield Event(failure=failure)  # by now the traceback has let go of the job's model
