"""Makes torch's `meta` device stand in for a GPU. Its tensors have shapes and no values."""

import sys
from contextlib import ExitStack, contextmanager, nullcontext
from unittest.mock import patch

import torch
from torch.utils import _pytree
from torch.utils._python_dispatch import TorchDispatchMode

from dialsweep.encoder import groups, packing
from dialsweep.training import evaluation, hardware

aten = torch.ops.aten
META = torch.device("meta")


class LikeCuda(TorchDispatchMode):
    """Refuses what CUDA refuses: an operation on tensors of both devices, single numbers apart.

    A value that is read back is made up.
    """

    operations = 0

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        keywords, first = keywords or {}, arguments[0] if arguments else None
        tensors = [e for e in _pytree.tree_leaves((arguments, keywords)) if torch.is_tensor(e)]
        if not any(each.is_meta for each in tensors):
            return operation(*arguments, **keywords)
        self.operations += 1
        if operation is aten._local_scalar_dense.default:
            return first.new_ones((), device="cpu").item()
        if operation is aten._to_copy.default and keywords.get("device", META) != META:
            return torch.ones(first.shape, dtype=keywords.get("dtype") or first.dtype)
        if operation is aten.copy_.default:
            return first if first.is_meta else first.fill_(1)
        if operation in (aten.index.Tensor, aten.index_put_.default) and first.is_meta:
            tensors = [first, *arguments[2:3]]  # the indexes may be on the CPU
        if left := [list(each.shape) for each in tensors if not each.is_meta and each.dim()]:
            raise RuntimeError(f"{operation} got a tensor of shape {left[0]} on the CPU")
        return operation(*arguments, **keywords)


def _swap(old, new):
    for name, module in list(sys.modules.items()):
        if name.startswith(("dialsweep.", "benchmarks.")):
            vars(module).update({key: new for key, each in vars(module).items() if each is old})


@contextmanager
def meta_as_gpu():
    def best_device():
        return META if hardware._gpu_allowed else torch.device("cpu")

    def to_device(array, device):
        return torch.tensor(array).to(device)

    with ExitStack() as stack:
        for real, stand_in in ((hardware.best_device, best_device), (packing.to_device, to_device)):
            _swap(real, stand_in)
            stack.callback(_swap, stand_in, real)  # also in the modules that are imported meanwhile
        for each in (
            patch.dict(groups._GROUP_COST, meta=groups._GROUP_COST["cuda"]),
            patch.dict(evaluation.BATCH_SIZE, meta=evaluation.BATCH_SIZE["cuda"]),
            patch.object(torch.Tensor, "is_cuda", torch.Tensor.is_meta),
            patch("torch.autocast", lambda *_, **__: nullcontext()),
            patch(
                "torch.utils._foreach_utils._get_foreach_kernels_supported_devices",
                lambda: ["meta"],
            ),
            patch("torch.__future__._swap_module_params_on_conversion", True),  # weights stay tied
            patch("torch.optim.adam._device_dtype_check_for_fused"),
        ):
            stack.enter_context(each)
        yield stack.enter_context(LikeCuda())
