"""Run by every Python in a notebook that has a share of a GPU. Holds PyTorch to it, once that is imported.

PyTorch takes such a limit only as a call. This file must work in any Python 3, without gpudesk.
"""

import importlib.machinery
import importlib.util
import os
import sys
import types


class LimitTorch:
    def find_spec(
        self, name: str, path: object, target: object = None
    ) -> "importlib.machinery.ModuleSpec | None":
        if name != "torch" or name in sys.modules:
            return None
        # It comes back, since libraries look torch up long before they import it.
        sys.meta_path.remove(self)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            sys.meta_path.insert(0, self)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_limit(torch: "types.ModuleType") -> None:
                execute(torch)
                part = float(os.environ["GPUDESK_GPU_PART"])
                # Deferred until CUDA starts, so that an import alone takes no GPU memory.
                torch.cuda._lazy_call(lambda: torch.cuda.set_per_process_memory_fraction(part))

            spec.loader.exec_module = execute_and_limit  # type: ignore[method-assign,assignment]
        return spec


if "GPUDESK_GPU_PART" in os.environ:
    sys.meta_path.insert(0, LimitTorch())
