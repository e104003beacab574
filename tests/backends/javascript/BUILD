tests(["src/stress_stack/backends/javascript"], together="javascript")
