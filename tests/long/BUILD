tests(["src/stress_stack:everything"], long=["test_*.py"])
