"""The neonize backend: Recado as one of the phone's linked devices.

neonize runs in a child process, which does little but append to the spool. Its Go runtime cannot be stopped and started
again, can abort its process, and acknowledges a message before Python has seen it. Kept separate, it restarts without
the gateway, never waits for the gateway's other threads, and finishes what it took even if the gateway is killed.
"""
