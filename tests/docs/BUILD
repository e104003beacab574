tests(
    ["src/stress_stack:program", "//:docs", "//:example"],
    needs={
        # A page may link to any of these.
        "test_pages.py": [
            *("src/stress_stack:everything", "benchmarks", "//:about", "//:evidence", "//:fuzz"),
            *("//:pyproject", "//:specs", "//:tooling"),
        ]
    },
)
