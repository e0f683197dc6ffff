"""The ipywidgets panel. One thread feeds all of a kernel's panels, so they go on while a cell runs."""

import threading
import time
from pathlib import Path
from typing import Any, ClassVar

import ipywidgets

from gpudesk_notebook.status import status_file
from gpudesk_notebook.tabs.sections import Section, Sections

REFRESH_SECONDS = 2
COLUMNS: list[tuple[Section, ...]] = [
    ("announcements", "assignments", "gpu", "kernels"),
    ("node", "quota", "largest"),
    ("remarks", "time", "queue", "runs", "apps"),
]
STYLE = Path(__file__).parent / "lab/gpudesk/static/panel.css"
NO_SERVER: Sections = {
    "gpu": '<div class="gpudesk-section">Not available: this kernel hears nothing from a gpudesk server.</div>'
}


class Panel(ipywidgets.Box):
    _open: ClassVar[set["Panel"]] = set()
    _feeder: ClassVar[threading.Thread | None] = None
    _lock: ClassVar[threading.Lock] = threading.Lock()

    def __init__(self) -> None:
        self._sections = {name: ipywidgets.HTML() for column in COLUMNS for name in column}
        self._show(status_file.read())
        layout = {"flex": "1 1 16em", "max_width": "28em", "margin": "0 24px 0 0"}
        columns = [
            ipywidgets.VBox([self._sections[name] for name in column], layout=layout) for column in COLUMNS
        ]
        style = ipywidgets.HTML(f"<style>{STYLE.read_text()}</style>", layout={"display": "none"})
        # With a count to begin from, the browser reports how many views of the panel it has.
        super().__init__([style, *columns], layout={"flex_flow": "row wrap"}, _view_count=0)
        self.add_class("gpudesk-panel")
        self.observe(self._follow_views, "_view_count")
        self._resume()

    def close(self) -> None:
        Panel._open.discard(self)
        super().close()

    def _follow_views(self, change: Any) -> None:
        if change.new > 0:
            self._resume()
        else:
            Panel._open.discard(self)

    def _resume(self) -> None:
        with Panel._lock:
            Panel._open.add(self)
            if Panel._feeder is None:
                Panel._feeder = threading.Thread(target=Panel._feed, name="gpudesk-panel", daemon=True)
                Panel._feeder.start()

    def _show(self, sections: Sections | None) -> None:
        for name, section in self._sections.items():
            section.value = (sections or NO_SERVER).get(name, "")

    @staticmethod
    def _feed() -> None:
        while True:
            time.sleep(REFRESH_SECONDS)
            with Panel._lock:
                if not Panel._open:
                    Panel._feeder = None
                    return
            sections = status_file.read()
            for panel in list(Panel._open):
                panel._show(sections)
