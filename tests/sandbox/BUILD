tests(needs={"test_conda_forge.py": ["src/stress_stack:program"]})
