"""The sandbox on Docker, which works on any system."""
