"""The scripts that resolve a lock and install it. All but `resolve.sh` ship in every recipe."""
