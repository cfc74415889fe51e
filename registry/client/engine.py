from registry.client.state import ClientState as Engine

__all__ = ["Engine"]
