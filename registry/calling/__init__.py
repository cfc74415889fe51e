"""Calling an agent, written once for the client, the gateway and the crawler."""
