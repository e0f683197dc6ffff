"""Tries PyTorch, prints one line of JSON, and holds its memory until its input ends.

This file must work in any Python 3 that PyTorch supports, without gpudesk.
"""

from __future__ import annotations

import json
import os
import sys
import tempfile
from typing import Any

MARK = "gpudesk torch: "


def survives_saving(torch: Any, device: str) -> bool:
    """With its values, its device, and a view that still shares its memory."""
    numbers = torch.arange(64 * 64, dtype=torch.float64).reshape(64, 64)
    tensor = numbers.to(device) @ numbers.to(device)
    with tempfile.TemporaryFile() as file:
        torch.save([tensor, tensor[0]], file)
        file.seek(0)
        loaded, view = torch.load(file)
    is_whole = loaded.device == tensor.device and torch.equal(loaded.cpu(), numbers @ numbers)
    return bool(is_whole and view.data_ptr() == loaded.data_ptr())


def is_limited(torch: Any, held: list[Any]) -> bool | None:
    """None if the GPU is so full that a refusal would prove nothing."""
    free, total = torch.cuda.mem_get_info()
    limit = int(total * float(os.environ["GPUDESK_GPU_PART"]))
    if free < 2 * limit:
        return None
    held.append(torch.empty(limit // 2, dtype=torch.uint8, device="cuda"))
    try:
        torch.empty(limit * 3 // 4, dtype=torch.uint8, device="cuda")
    except RuntimeError as error:
        if "out of memory" not in str(error):
            raise
        return True
    return False


def main() -> None:
    found: dict[str, Any] = {"pid": os.getpid()}
    held: list[Any] = []
    try:
        import torch

        found.update(version=str(torch.__version__), has_cuda=torch.version.cuda is not None)
        found["saved"] = survives_saving(torch, "cuda" if found["has_cuda"] else "cpu")
        if found["has_cuda"]:
            # An older PyTorch has no uuid.
            found["uuid"] = str(getattr(torch.cuda.get_device_properties(0), "uuid", ""))
            found["is_limited"] = is_limited(torch, held)
    except Exception as error:
        is_absent = isinstance(error, ModuleNotFoundError) and error.name == "torch"
        found["error"] = None if is_absent else f"{type(error).__name__}: {error}"
    print(f"\n{MARK}{json.dumps(found)}", flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    main()
