tests(["src/stress_stack/backends/python"], together="python")
