"""The wording of instruction.md, written with no model."""
