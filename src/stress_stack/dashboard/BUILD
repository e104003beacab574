package(dependencies=["src/stress_stack/report:data"])
