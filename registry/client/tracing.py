"""Continues the caller's OpenTelemetry trace at the agent. The client does not depend on OpenTelemetry."""

import sys


def trace_headers() -> dict[str, str]:
    """`traceparent` and its kin, for the current span. Work on the background loop keeps its caller's context."""
    headers: dict[str, str] = {}
    if "opentelemetry.trace" in sys.modules:  # otherwise this program has no span, and need not pay for the import
        from opentelemetry.propagate import inject

        inject(headers)
    return headers
