tests(
    ["src/stress_stack:program", "tests:released"],
    needs={"test_scores.py": ["benchmarks/intervals.py"]},
    long=["test_guest.py"],
)
