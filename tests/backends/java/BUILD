tests(["src/stress_stack/backends/java"], together="java")
