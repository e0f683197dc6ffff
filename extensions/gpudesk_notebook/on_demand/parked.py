"""What a kernel answers while it has no GPU job, so that opening a notebook and typing take none."""

import contextlib
import re
import threading
from collections.abc import Sequence
from typing import Any

Content = dict[str, Any]
PYTHON = {
    "codemirror_mode": {"name": "ipython", "version": 3},
    "file_extension": ".py",
    "mimetype": "text/x-python",
    "nbconvert_exporter": "python",
    "pygments_lexer": "ipython3",
}
EMPTY: dict[str, Content] = {
    "comm_info_request": {"comms": {}},
    "debug_request": {"type": "response", "success": False},
    "execute_request": {"execution_count": 0, "user_expressions": {}, "payload": []},
    "history_request": {"history": []},
    "inspect_request": {"found": False, "data": {}, "metadata": {}},
    "is_complete_request": {"status": "unknown"},
}
_one_at_a_time = threading.Lock()


def kernel_info(language: str) -> Content:
    """It offers no subshells, since a tab would go on using their ids in the next job."""
    details = {"name": language, **(PYTHON if language == "python" else {})}
    about = {"implementation": "gpudesk", "implementation_version": "1", "banner": "", "help_links": []}
    return {"status": "ok", "protocol_version": "5.3", "language_info": details, **about}


def answer(kind: str) -> Content:
    return {"status": "ok", **EMPTY.get(kind, {})}


def completions(language: str, earlier: Sequence[str], code: str, cursor: int) -> Content:
    """From the text of this cell and of those that have run. Nothing is executed."""
    typed = code[:cursor]
    word = re.search(r"\w*\Z", typed.rpartition("\n")[2])
    matches = []
    if language == "python":
        import jedi  # type: ignore[import-untyped]

        # It is not made for threads, and fails on some half-typed code.
        with _one_at_a_time, contextlib.suppress(Exception):
            matches = [each.name for each in jedi.Script("\n".join([*earlier, typed])).complete()]
    start = cursor - len(word[0] if word else "")
    return {"status": "ok", "matches": matches, "cursor_start": start, "cursor_end": cursor, "metadata": {}}
