"""The scripts that install a lock. They ship in every recipe."""
