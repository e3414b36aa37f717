"""`dialsweep init`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from dialsweep.dialogue import Json
from dialsweep.errors import InputError, suggest
from dialsweep.files import write_file
from dialsweep.shipped import QUICKSTART, shipped_spaces

if TYPE_CHECKING:
    from dialsweep.prepare.spool import Spool


def list_spaces() -> None:
    spaces = shipped_spaces()
    for name, file in spaces.items():
        about = file.read_text("utf-8").partition("\n")[0].removeprefix("# ")
        print(f"{name:{max(map(len, spaces))}}  {about}")
    print("\nNext: dialsweep init NAME, or dialsweep init --data FILE for your own dialogues")


def _refuse_existing(files: list[Path]) -> None:
    for file in files:
        if file.exists():
            raise InputError(f"{file} exists. Move it, or give --out another name.")


def _closing_lines(out: Path) -> None:
    name = shlex.quote(str(out))
    print(f"Wrote {out}.\nNext: dialsweep check {name}\nThen: dialsweep run {name}")


def copy_space(name: str, out: Path) -> None:
    spaces = shipped_spaces()
    if (source := spaces.get(name.removesuffix(".yaml"))) is None:
        raise InputError(f"There is no shipped space {name!r}. {suggest(name, spaces)}")
    corpus = QUICKSTART.parent.glob("*.jsonl") if source == QUICKSTART else ()
    copies = {out: source} | {out.with_name(file.name): file for file in corpus}
    _refuse_existing(list(copies))
    for copy, file in copies.items():
        write_file(copy, file.read_bytes())
    _closing_lines(out)


def _halves(target: "Spool", name: str) -> list["Spool"]:
    if len(target.labeled) < 2:
        raise InputError(
            f"--target: {name} has {len(target.labeled)} labelled dialogues, too few for a dev and "
            "a test set. Label more, or give it as --unlabeled."
        )
    return list(target.split(0.5))


def write_own_space(
    data: str, unlabeled: str | None, target: str | None, out: Path, overrides: Json
) -> None:
    """Nothing is written unless all of it can be."""
    import torch

    from dialsweep import api
    from dialsweep.config import trees
    from dialsweep.config.starter import commented, starter_space
    from dialsweep.prepare.readers import read_dialogues, write_dialogues
    from dialsweep.prepare.spool import Spool, text_key

    halves = {key: out.with_suffix(f".{key}.jsonl") for key in ("dev", "test") if target}
    _refuse_existing([out, *halves.values()])
    sources = {"train": data} | ({"unlabeled": unlabeled} if unlabeled else {})
    reading = {key: value for key, value in overrides.items() if key.startswith("data.")}
    options = api.open_space({"task": "acts", "data": sources}, reading).default.data
    train = Spool(read_dialogues(data, options))
    if not train.labeled:
        raise InputError(
            f"--data: {data} has no labels. If its column is not named `acts`, add "
            "--set data.columns.acts=NAME."
        )
    targets = _halves(Spool(read_dialogues(target, options)), target) if target else []
    reserved = {key for each in targets for key in each.ids}
    raw = read_dialogues(unlabeled, options, labels=False) if unlabeled else ()
    repeated = sum(text_key(dialogue) in reserved for dialogue in raw)

    sources |= {key: str(file) for key, file in halves.items()}
    tree = starter_space(sources, [train, *targets], torch.cuda.is_available())
    space = api.open_space(tree, overrides)
    for (key, file), half in zip(halves.items(), targets, strict=True):
        file.parent.mkdir(parents=True, exist_ok=True)
        write_dialogues(file, half)
        print(f"Wrote {file}, the {key} set: {half.counts['dialogues']:,} dialogues of {target}.")
    lines = commented(trees.relative_paths(space.tree, out.absolute().parent))
    write_file(out, "".join(f"{line}\n" for line in lines).encode())
    if repeated:
        print(
            f"{repeated:,} dialogues of {unlabeled} are in dev or test, and will be left out of it."
        )
    if not target:
        print("Without --target, scores come from a tenth of --data, and describe that domain.")
    _closing_lines(out)
