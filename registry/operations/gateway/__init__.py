"""A skill as an A2A agent. The gateway relays each call to a replica through `calling`, and stores no message.

gateway       the entry point, which admits calls and holds them open
request       a caller's request, as it was admitted
limits        the calls and bytes that an owner may hold open
barring       what a block, an admin's drain or a contested endpoint forbids
placing       which replica gets a call, or its follow-up
conversations the replica of each context whose id a caller made up
turn          whether one message of such a context stays on its replica, or moves
task_stores   which replicas share their tasks
promptness    whether to learn a task's id before its answer
tasks/        `ListTasks`, pushes and idempotency keys
queueing      one message's slot: the wait for it, and when it is freed
capacity      the agents' slots and quotas, as the gateway uses and shows them
waits         how many calls wait for each skill, for the metrics
watched       polls a task that has outlived its request
channels      opens a channel to a replica, on a caller's behalf
relay         one request, from its first attempt to the caller's reply
failures      what the caller is told of a call that failed
replies       an agent's events as the kind of reply that the caller asked for
sent          what a stream has passed on of each artifact
ids           task and context ids, wrapped so that any node can route a follow-up
short_ids     which owner was last given an id that its agent might reuse
keys          the keys for ids and for the JWT that names the caller
call_logging  what the call log is told of a request
card          a skill's card
"""
