tests(["src/stress_stack:program"], long=["test_real_agents.py"])
