"""Keeps each agent within the tasks that it can run at once, and each owner within its quota.

turns     which waiting call gets a free slot, as a pure function
refusals  what an agent's refusals tell about how much it can run
waiting   the calls that wait on this node
slots     gives out slots, and shares the count with other nodes through the database
watcher   follows a task that outlives its request, and frees its slot when it ends
quotas    new messages a minute, for each owner and skill
"""
