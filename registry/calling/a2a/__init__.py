"""The A2A wire, with no I/O: it reads tolerantly what agents and callers send, and writes strictly.

model       A2A 1.0 as typed values
errors      `A2aError`: a JSON-RPC error, with the outcome that it means for a call
reading     JSON of any version to the model
writing     the model to JSON of one version
http        an operation to an HTTP request for an endpoint, and the response's bytes to events
grpc        the same for gRPC, through a2a-sdk's messages
python_a2a  the early draft that python-a2a speaks
serving     a caller's JSON-RPC request to an operation, and events and errors to replies
fold        events to one reply, whole or in pieces
"""
