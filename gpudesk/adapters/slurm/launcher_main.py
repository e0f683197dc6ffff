"""The command `gpudesk-launcher`."""

import gc
import os


def main() -> None:
    # Collecting garbage during the imports, and tidying up at the end, would take a third of its time.
    gc.disable()
    from gpudesk.adapters.slurm.launcher import answer

    print(answer(), flush=True)
    os._exit(0)
