"""Continues the caller's OpenTelemetry trace at the agent. The client does not depend on OpenTelemetry."""

import sys


def trace_headers() -> dict[str, str]:
    """Return the current span's trace headers. This works on the background loop, which keeps its caller's context."""
    headers: dict[str, str] = {}
    if "opentelemetry.trace" in sys.modules:  # otherwise this program has no span, and need not pay for the import
        from opentelemetry.propagate import inject

        inject(headers)
    return headers
