"""Gathers all that there is to say about a config file, so that one run says it."""

import contextlib
from collections.abc import Iterator

from puffer.errors import InvalidValue, UserError
from puffer.util.text import note

_MOST_MISTAKES = 100


class Findings:
    def __init__(self, origin: str) -> None:
        self.origin = origin  # starts each message
        self.unused: list[str] = []  # keys that have no bearing on what is learned
        self.unmatched: list[str] = []  # keys that may have, and that no setting here stands for
        self.remarks: list[str] = []
        self._mistakes: list[UserError] = []

    def refuse(self, mistake: UserError) -> None:
        if str(mistake) not in map(str, self._mistakes):
            self._mistakes.append(mistake)
        if len(self._mistakes) == _MOST_MISTAKES:
            self.report()

    @contextlib.contextmanager
    def checking(self) -> Iterator[None]:
        """Keep a refusal for the report, and go on after the block."""
        try:
            yield
        except UserError as mistake:
            self.refuse(mistake)

    def report(self) -> None:
        """Print the notes, then raise the mistakes as one error."""
        if self.unused:
            note(f"{self.origin}not used: {', '.join(self.unused)}")
        if self.unmatched:
            note(
                f"{self.origin}these have no equivalent here, so the run may learn differently: "
                + ", ".join(self.unmatched)
            )
        for remark in self.remarks:
            note(f"{self.origin}{remark}")
        if len(self._mistakes) == 1:
            raise type(self._mistakes[0])(f"{self.origin}{self._mistakes[0]}") from None
        if self._mistakes:
            listed = (f"({number}) {one}" for number, one in enumerate(self._mistakes, 1))
            raise InvalidValue(f"{self.origin}{' '.join(listed)}") from None
