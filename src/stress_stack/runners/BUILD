package(data=True)
