tests(
    ["src/stress_stack:program"],
    needs={"test_known_commands.py": ["src/stress_stack/backends/cpp", "src/stress_stack/backends/javascript"]},
)
