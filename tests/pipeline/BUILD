tests(
    ["src/stress_stack:program"],
    needs={
        "test_benchmarks.py": [f"benchmarks/{name}.py" for name in ("replay", "speed", "traced")],
        "test_example_run.py": ["benchmarks/plain_pytest.py"],
    },
)
