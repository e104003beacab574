tests(["src/stress_stack/backends:all"], together="syntax")
