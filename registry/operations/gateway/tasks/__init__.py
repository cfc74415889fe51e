"""What the gateway adds to every agent's tasks, whether or not the agent has it.

tasks        the operations, and what each relayed message leaves behind
idempotency  `Idempotency-Key`
listing      `ListTasks`
pushes       the methods of push configurations
following    watches each task that has a push configuration
pushing      sends one task's pushes
viewing      reads a task for its owner, outside a relay
"""
