tests(["src/stress_stack:program"], needs={"test_documents.py": ["//:docs"]}, together="spec")
