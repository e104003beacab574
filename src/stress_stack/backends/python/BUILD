backend(data=False)
