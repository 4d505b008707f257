"""Any agent that speaks the Agent Client Protocol.

`client.py` is the job's process. It talks to the agent and prints events, which `adapter.py` reads
in the run. Only the client and its transport import the SDK, which is slow to load.
"""
