package(overrides={"processes.py": {"dependencies": ["./reaper.py"]}})
