"""Programs that run in the sandbox while it has the network, on Python 3.8 or later."""
