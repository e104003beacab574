"""The sandbox on bubblewrap, which needs Linux and no daemon."""
