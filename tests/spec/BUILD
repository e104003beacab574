tests(["src/stress_stack:program"], needs={"test_reference.py": ["//:docs"]}, together="spec")
