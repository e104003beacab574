tests(["src/stress_stack:program"], needs={"test_base_images.py": ["src/stress_stack/backends:all"]}, long=["test_company.py"])
