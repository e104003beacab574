"""One folder for each language, put together from a build tool, a test runner and a syntax."""
