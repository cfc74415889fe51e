"""Why a request to an agent failed, and so whether the message may go to another."""

import httpx

from registry.client.wire import NEVER_SENT, PRIVATE_CA, describe

# Replies by which a server, or a gateway before it, turns a request away unread.
_TURNED_AWAY = {301, 307, 308, 404, 405, 408, 410, 421, 429, 503}


class Fault(Exception):
    def __init__(self, cause: str, *, started: bool, unwell: bool) -> None:
        super().__init__(cause.rstrip("."))
        self.started = started  # the agent may have started work
        self.unwell = unwell  # the fault is the agent's, not the message's or the caller's


def no_credential(reply: str) -> Fault:
    cause = f"{reply}; give the client a credential for it with `credentials=`"
    return Fault(cause, started=False, unwell=False)


def from_http(error: httpx.HTTPError) -> Fault:
    if not isinstance(error, httpx.HTTPStatusError):
        cause = describe(error)
        if "CERTIFICATE_VERIFY_FAILED" in cause:
            cause += f". {PRIVATE_CA}"
        return Fault(cause, started=not isinstance(error, NEVER_SENT), unwell=True)
    response = error.response
    cause = f"HTTP {response.status_code} {response.reason_phrase}"
    if response.status_code in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
        return no_credential(cause)
    if response.has_redirect_location:
        cause += f" to {response.headers['Location']}, which is not followed"
    # Envoy also answers 503 when the agent behind it dies in the middle of a request.
    cut_off = b"reset reason" in response.content and b"connection failure" not in response.content
    turned_away = response.status_code in _TURNED_AWAY and not cut_off
    return Fault(cause, started=not turned_away, unwell=turned_away or not response.is_client_error)
