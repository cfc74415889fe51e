"""The client. `discovery` is for agents and orchestrators; `api` wraps the whole HTTP API for tools."""
