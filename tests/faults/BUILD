tests(["src/stress_stack:program"], long=["test_environments.py"])
