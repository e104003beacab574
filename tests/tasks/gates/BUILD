tests(
    ["src/stress_stack/backends/python"],
    needs={"test_moved_code.py": ["src/stress_stack/backends:all"]},
    together="gates",
)
