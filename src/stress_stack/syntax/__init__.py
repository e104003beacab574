"""One tree-sitter engine for the `Syntax` protocol. Each language adds a `Dialect`."""
