"""The APIs that agents call their models by. The proxy relays each in its own format."""
