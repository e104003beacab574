tests(["src/stress_stack/backends/go"], together="go")
