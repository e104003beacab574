tests(together="engine")
