"""Inputs from a Lark grammar. A seed and a profile always give the same one.

Code outside this package uses only `grammar`, `generator`, `coverage` and `outline`.
"""
