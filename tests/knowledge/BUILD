tests(
    ["src/stress_stack:program"],
    needs={"test_index.py": ["src/stress_stack/backends:all"]},
    long=["test_repo.py", "test_repo_image.py"],
)
