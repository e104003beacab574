tests(["src/stress_stack:program"])
