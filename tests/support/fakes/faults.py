"""The ways in which a test makes a fake fail. Each holds inside its `with`."""

import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field


class Down(Exception):
    pass


class TimedOut(Exception):
    pass


class Refused(Exception):
    pass


@dataclass
class Fault:
    kind: str
    pattern: str
    words: str = ""
    was_met: threading.Event = field(default_factory=threading.Event)
    is_over: threading.Event = field(default_factory=threading.Event)

    def until_met(self):
        assert self.was_met.wait(60), f"no call like {self.pattern!r} came"


class Faulty:
    """A pattern picks the calls that meet the fault, by a search in their text. Without one, all do."""

    def __init__(self, clock):
        self.clock = clock
        self.calls = []
        """The text of each call so far."""
        self._faults = []

    def down(self, pattern=""):
        """Calls fail at once, and change nothing."""
        return self._with(Fault("down", pattern))

    def slow(self, pattern=""):
        """Calls wait for the end of the `with`, or until their time is up by the test's clock."""
        return self._with(Fault("slow", pattern))

    def refusing(self, pattern, words):
        """Calls are answered with this error."""
        return self._with(Fault("refusing", pattern, words))

    def losing_replies(self, pattern=""):
        """Calls are carried out, and then time out."""
        return self._with(Fault("losing replies", pattern))

    @property
    def holds_a_call(self):
        return any(fault.kind == "slow" and fault.was_met.is_set() for fault in self._faults)

    @contextmanager
    def _with(self, fault):
        self._faults = [*self._faults, fault]
        try:
            yield fault
        finally:
            self._faults = [other for other in self._faults if other is not fault]
            fault.is_over.set()

    def through_faults(self, text, seconds, work):
        """What `work` returns. Blocks."""
        self.calls.append(text)
        deadline, loses_reply = self.clock.time() + seconds, False
        for fault in self._faults:
            if not re.search(fault.pattern, text):
                continue
            fault.was_met.set()
            if fault.kind == "down":
                raise Down
            if fault.kind == "refusing":
                raise Refused(fault.words)
            while fault.kind == "slow" and not fault.is_over.wait(0.01):
                if self.clock.time() > deadline:
                    raise TimedOut
            loses_reply |= fault.kind == "losing replies"
        result = work()
        if loses_reply:
            raise TimedOut
        return result
