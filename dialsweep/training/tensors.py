"""Files of tensors: safetensors, with a JSON description in the header."""

import json
from collections.abc import Mapping

import safetensors.torch
import torch
from torch import Tensor

from dialsweep.core.dialogue import Json
from dialsweep.messages.errors import InputError
from dialsweep.storage.files import check_format
from dialsweep.storage.location import Location

FORMAT = 1


def save_tensors(file: Location, tensors: Mapping[str, Tensor], description: Json) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    header = {"dialsweep": json.dumps({"format": FORMAT, **description})}
    file.write(safetensors.torch.save(plain, header))


def read_description(file: Location) -> Json | None:
    """None if the file is missing, or is shorter than its header says."""
    size = file.size()
    if not size:
        return None
    header_end = 8 + int.from_bytes(file.read(8), "little")
    try:
        header = json.loads(file.read(min(header_end, size))[8:])
        description = json.loads(header.pop("__metadata__")["dialsweep"])
    except (ValueError, KeyError):
        return None
    check_format(description["format"], FORMAT, file)
    data_size = max((each["data_offsets"][1] for each in header.values()), default=0)
    return description if size == header_end + data_size else None


def load_tensors(file: Location) -> tuple[dict[str, Tensor], Json]:
    description = read_description(file)
    if description is None:
        raise InputError(f"{file} is missing or damaged.")
    return safetensors.torch.load(file.read()), description


@torch.no_grad()
def load_weights(parameters: Mapping[str, Tensor], weights: Mapping[str, Tensor]) -> None:
    if parameters.keys() != weights.keys():
        odd = sorted(parameters.keys() ^ weights.keys())
        raise InputError(f"The saved weights do not fit the model: {', '.join(odd[:3])} differ.")
    for name, parameter in parameters.items():
        parameter.copy_(weights[name])
