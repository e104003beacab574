tests(together="store")
