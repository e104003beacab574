"""What Go's files import, call and embed."""
