tests(["src/stress_stack:program", "tests:released"], long=["test_guest.py", "test_real_agent.py"])
