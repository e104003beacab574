tests(["src/stress_stack/runners"], together="runners")
