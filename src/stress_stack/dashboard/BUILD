package(data=True, dependencies=["src/stress_stack/report:data"])
