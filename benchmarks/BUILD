python_sources(name="benchmarks", sources=["**/*.py"], skip_mypy=True)
