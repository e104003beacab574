tests(["src/stress_stack:program"], needs={"test_example_run.py": ["benchmarks/plain_pytest.py"]})
