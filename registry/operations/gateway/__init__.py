"""A skill as an A2A agent. The gateway relays each call to a replica; it stores nothing, and runs no SQL for a call.

keys     the keys for ids and for the JWT that names the caller
ids      task and context ids, wrapped so that any node can route a follow-up
relay    one operation, relayed to one agent
replies  an agent's events as the kind of reply that the caller asked for
card     a skill's card
calls    the operation: who may call, and which replica gets the call
"""
