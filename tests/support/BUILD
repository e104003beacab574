python_sources(
    skip_mypy=True,
    overrides={
        "dask_cluster.py": {"dependencies": ["./dask_server.py"]},
        "example.py": {"dependencies": ["//:example"]},
        "forgeries.py": {"dependencies": ["benchmarks/forgeries.py"]},
        "harnesses.py": {"dependencies": [":locks", "./harbor_docker.py"]},
        "local_model.py": {"dependencies": [":locks", "./to_gguf.py"]},
        "product.py": {"dependencies": ["src/stress_stack/__main__.py", "src/stress_stack/cli:task-commands"]},
        "real_agents.py": {"dependencies": [":locks"]},
        "shipped.py": {"dependencies": ["tests:released"]},
        "showcase.py": {"dependencies": ["//:evidence", "benchmarks/made_up_attempts.py"]},
    },
)

files(name="locks", sources=["*.lock", "agent_packages/**/*"])
