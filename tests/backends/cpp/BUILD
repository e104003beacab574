tests(["src/stress_stack/backends/cpp"], together="cpp")
