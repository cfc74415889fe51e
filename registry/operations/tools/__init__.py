"""A skill as a tool, for a model to call. Every call goes through the gateway.

names             a tool's name, which depends on its skill alone
offers            the tools that a caller may use, and the replica that describes each
handles           the ids with which a model follows a task
calls             a call that returns a handle if its task takes long
checker           checks data against an untrusted schema, within a time limit
checking_process  the child process that does so
"""
