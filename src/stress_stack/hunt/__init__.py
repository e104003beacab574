"""The hunt: generate inputs, run the target on them, and triage, reduce and fix what fails.

Start at `loop`. `generation` and `reduction` are self-contained, and `scripts` runs in the sandbox.
"""
