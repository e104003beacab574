tests(["src/stress_stack/backends/rust"], together="rust")
