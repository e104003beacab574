tests(
    ["src/stress_stack:program", "src/stress_stack/backends:all"],
    recursive=False,
    together="tasks",
)
