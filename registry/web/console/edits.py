"""Forms that edit a stored record, which someone else may change while the form is open.

A form carries its fields' original texts in the hidden field `shown`, and only what the user changed is saved.
"""

from collections.abc import Mapping

import msgspec

from registry.protocol.errors import InvalidRequest
from registry.web.console.forms import WrongFields

Texts = Mapping[str, str]


def as_form(stored: Texts) -> dict[str, str]:
    return {**stored, "shown": msgspec.json.encode(stored).decode()}


class Edit:
    """A submitted form, compared with what it first showed and with what is stored now."""

    def __init__(self, form: Texts, stored: Texts) -> None:
        try:
            self._shown = msgspec.json.decode(form["shown"], type=dict[str, str]) if "shown" in form else stored
        except msgspec.DecodeError:
            raise InvalidRequest("The form is damaged. Reload its page and try again.") from None
        typed = {name: form.get(name, "") for name in stored}
        self._stored = stored
        self.changed = {
            name: text
            for name, text in typed.items()
            if _differ(text, self._shown.get(name, "")) and _differ(text, stored[name])
        }

    @property
    def form(self) -> dict[str, str]:
        """The form to show again: what is stored now, with the user's changes."""
        return as_form(self._stored) | self.changed

    def require_no_clash(self) -> None:
        """Refuse a change to a field that someone else has also changed. Submitting `form` again overrides this."""
        faults = {
            name: f"Someone has just changed this to `{self._stored[name].strip() or 'nothing'}`. "
            "Save again to replace that."
            for name in self.changed
            if _differ(self._stored[name], self._shown.get(name, ""))
        }
        if faults:
            raise WrongFields(faults)


def _differ(one: str, other: str) -> bool:
    """Compare two texts, ignoring outer white space and the CRLF line ends that browsers send."""
    return one.strip().splitlines() != other.strip().splitlines()
