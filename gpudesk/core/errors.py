"""The one kind of error that people see."""


class Refusal(Exception):
    """Something gpudesk will not or cannot do, worded once for page, API and command line."""

    status = 400

    def __init__(self, cause: str, next_step: str) -> None:
        super().__init__(cause + ("" if cause.endswith("\n") else " ") + next_step)
        self.cause = cause
        self.next_step = next_step

    @property
    def for_log(self) -> str:
        """What the administrator reads after the cause."""
        return self.next_step


class NotAllowed(Refusal):
    """The request is well formed, but the site's rules forbid it."""

    status = 403


class Unavailable(Refusal):
    """A service that the request needs gave no answer."""

    status = 503
