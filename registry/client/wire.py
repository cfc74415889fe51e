from registry.client.exchange import ApiRequest as Request
from registry.client.exchange import decode, describe, exchange, http_client, lookup, path_of

__all__ = ["Request", "decode", "describe", "exchange", "http_client", "lookup", "path_of"]
