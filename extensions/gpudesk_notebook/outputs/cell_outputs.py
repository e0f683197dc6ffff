"""A cell's outputs as JupyterLab would show them, within a limit."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any

Output = dict[str, Any]

# Weights are in bytes of a figure. Text and separate outputs count for more, as they cost a browser more.
MOST_WEIGHT = 32 * 2**20
CHARACTER_WEIGHT = 16
LEAST_WEIGHT = 4096
PIECE_CHARACTERS = 16_384
FIELDS = {
    "display_data": ("data", "metadata"),
    "execute_result": ("data", "metadata", "execution_count"),
    "error": ("ename", "evalue", "traceback"),
}


@dataclass(eq=False)
class Piece:
    """An output, or a stretch of a stream that is short enough to copy at every print."""

    output: Output
    size: int
    widget: str = ""
    """The Output widget that has captured it."""
    display_id: str = ""

    @property
    def weight(self) -> int:
        return max(LEAST_WEIGHT, self.size * (CHARACTER_WEIGHT if "text" in self.output else 1))


class CellOutputs:
    def __init__(self) -> None:
        self._pieces: list[Piece] = []
        self._weight = 0
        self._cursor = 0
        """In the last piece, if that is text."""
        self._clear_next: set[str] = set()
        self._gap: Piece | None = None
        self._left_out = {"lines": 0, "other outputs": 0}

    @property
    def is_cut(self) -> bool:
        return self._gap is not None

    def take(self, kind: str, content: Mapping[str, Any], size: int, widget: str = "") -> bool:
        """`size` is that of the message. Returns whether it is one that a cell shows."""
        if kind == "clear_output":
            self._clear_next.add(widget) if content.get("wait") else self._clear(widget)
            return True
        if kind != "stream" and kind not in FIELDS:
            return False
        if widget in self._clear_next:
            self._clear(widget)
        if kind == "stream":
            self._print(content["name"], content["text"], widget)
        else:
            output = {"output_type": kind, **{field: content.get(field, {}) for field in FIELDS[kind]}}
            self._add(Piece(output, size, widget, (content.get("transient") or {}).get("display_id", "")))
        self._cut()
        return True

    def update_display(self, content: Mapping[str, Any], size: int) -> bool:
        display_id = (content.get("transient") or {}).get("display_id")
        pieces = [piece for piece in self._pieces if display_id and piece.display_id == display_id]
        for piece in pieces:
            self._change(piece, size, data=content["data"], metadata=content.get("metadata", {}))
        self._cut()
        return bool(pieces)

    def as_list(self) -> list[Output]:
        outputs: list[Output] = []
        for name, run in groupby((piece.output for piece in self._pieces), lambda output: output.get("name")):
            if name:
                outputs.append(_stream(name, "".join(output["text"] for output in run)))
            else:
                outputs += run
        return outputs

    def _add(self, piece: Piece) -> None:
        self._pieces.append(piece)
        self._weight += piece.weight

    def _change(self, piece: Piece, size: int, **fields: object) -> None:
        self._weight -= piece.weight
        # A new dictionary, as readers keep the old one to see what has changed.
        piece.output, piece.size = {**piece.output, **fields}, size
        self._weight += piece.weight

    def _clear(self, widget: str) -> None:
        self._clear_next.discard(widget)
        last = self._pieces[-1:]
        self._pieces = [piece for piece in self._pieces if widget and piece.widget != widget]
        self._weight = sum(piece.weight for piece in self._pieces)
        if self._pieces and self._pieces[-1:] != last:
            self._cursor = self._pieces[-1].size
        if not widget:
            self._gap, self._left_out = None, dict.fromkeys(self._left_out, 0)

    def _print(self, name: str, text: str, widget: str) -> None:
        for start in range(0, len(text), PIECE_CHARACTERS):
            last = self._pieces[-1] if self._pieces else None
            if not last or (last.output.get("name"), last.widget) != (name, widget):
                self._add(last := Piece(_stream(name, ""), 0, widget))
                self._cursor = 0
            shown, self._cursor = _typed(
                last.output["text"], self._cursor, text[start : start + PIECE_CHARACTERS]
            )
            if len(shown) > PIECE_CHARACTERS and (end := _end_of_piece(shown)):
                self._add(Piece(_stream(name, shown[end:]), len(shown) - end, widget))
                shown, self._cursor = shown[:end], max(0, self._cursor - end)
            self._change(last, len(shown), text=shown)

    def _cut(self) -> None:
        """Keeps the beginning and the end, and the newest output however large it is."""
        if self._weight <= MOST_WEIGHT:
            return
        pieces = self._pieces
        start = end = pieces.index(self._gap) + 1 if self._gap else _how_many_weigh(pieces, MOST_WEIGHT // 4)
        while self._weight > MOST_WEIGHT * 3 // 4 and end < len(pieces) - 1:
            text = pieces[end].output.get("text")
            self._left_out["other outputs" if text is None else "lines"] += (
                1 if text is None else text.count("\n")
            )
            self._weight -= pieces[end].weight
            end += 1
        if end > start:
            del pieces[start:end]
            if not self._gap:
                self._gap = Piece({"output_type": "display_data", "metadata": {}}, 0)
                self._weight += self._gap.weight
                pieces.insert(start, self._gap)
            what = " and ".join(f"{count:,} {kind}" for kind, count in self._left_out.items() if count)
            text = (
                f"[gpudesk has left out {what or 'part of a line'} here. Write output this long to a file.]"
            )
            self._change(self._gap, 0, data={"text/plain": text})


def _stream(name: str, text: str) -> Output:
    return {"output_type": "stream", "name": name, "text": text}


def _how_many_weigh(pieces: list[Piece], most: int) -> int:
    for count, piece in enumerate(pieces):
        if (most := most - piece.weight) < 0:
            return count
    return len(pieces)


def _end_of_piece(text: str) -> int:
    """The last line stays open, since a progress bar may write over it. Unless it has no end."""
    return text.rfind("\n") + 1 or (len(text) if len(text) > 4 * PIECE_CHARACTERS else 0)


def _typed(shown: str, cursor: int, text: str) -> tuple[str, int]:
    """What is shown after this text, with its carriage returns and backspaces, and where the cursor is then."""
    start = shown.rfind("\n") + 1
    lines, line, cursor = [shown[:start]], shown[start:], cursor - start
    for part in re.findall(r"\x08+|\r|\n(?:[^\r\x08]*\n)?|[^\r\x08\n]+", text):
        if part == "\r":
            cursor = 0
        elif part[0] == "\b":
            back = max(0, cursor - len(part))
            line, cursor = line[:back] + line[cursor:], back
        elif part[0] == "\n":
            lines.append(line + part)
            line, cursor = "", 0
        else:
            line, cursor = line[:cursor] + part + line[cursor + len(part) :], cursor + len(part)
    done = "".join(lines)
    return done + line, len(done) + cursor
