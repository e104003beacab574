tests(["src/stress_stack:program"], long=["test_repo.py", "test_repo_image.py"])
