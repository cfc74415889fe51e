"""Forms that edit something stored, which someone else may change while the form is open. Pure.

A form carries its fields' texts as they were shown, in the hidden field `shown`. Only what the user changed is saved.
"""

from collections.abc import Mapping

import msgspec

from registry.protocol.errors import InvalidRequest
from registry.web.console.forms import WrongFields

Texts = Mapping[str, str]


def as_form(stored: Texts) -> dict[str, str]:
    return {**stored, "shown": msgspec.json.encode(stored).decode()}


class Edit:
    """A form as it came back, beside the fields' texts as they are stored now."""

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
        """Refuse a change to a field that someone else has changed too. Sent again from `form`, it is accepted."""
        faults = {
            name: f"Someone has just changed this to `{self._stored[name].strip() or 'nothing'}`. "
            "Save again to replace that."
            for name in self.changed
            if _differ(self._stored[name], self._shown.get(name, ""))
        }
        if faults:
            raise WrongFields(faults)


def _differ(one: str, other: str) -> bool:
    """A browser sends each line end as two characters."""
    return one.strip().splitlines() != other.strip().splitlines()
