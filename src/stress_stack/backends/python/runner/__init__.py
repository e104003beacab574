"""The test runner that goes into every sandbox run and every task's verifier.

It runs on the target's own Python, 3.8 or later, and needs only pytest and coverage.
"""
