tests(["src/stress_stack:program", "src/stress_stack/backends:all", "//:pyproject", "//:specs"], needs={"test_work.py": ["//:docs"]})
