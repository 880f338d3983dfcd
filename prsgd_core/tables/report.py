"""Accumulates the notes and errors of one import, so that all errors can be raised together."""

from dataclasses import dataclass, field

from prsgd_core.settings import SettingsError
from prsgd_core.tables.notes import ImportNote, NoteKind, format_note


@dataclass
class ImportReport:
    """The decisions made about a table, and the errors that prevent its fit."""

    notes: list[ImportNote] = field(default_factory=list)
    error_messages: list[str] = field(default_factory=list)

    def get_notes(self, *kinds: NoteKind) -> list[ImportNote]:
        """Return the notes of these kinds, in the order recorded."""
        return [note for note in self.notes if note.kind in kinds]

    def add_error(self, message: str, context: list[ImportNote] | None = None) -> None:
        """Record `message`, followed by the text of the `context` notes."""
        self.error_messages.append(" ".join([message, *map(format_note, context or [])]))

    def make_exception(self) -> SettingsError:
        """Return an exception with one line per recorded error."""
        return SettingsError("\n".join(self.error_messages))
