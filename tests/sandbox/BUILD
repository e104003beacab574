tests()
