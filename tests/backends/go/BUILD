tests(["src/stress_stack/backends/go"], together="go", long=["test_started_tools.py"])
