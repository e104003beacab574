tests(together="gates")
