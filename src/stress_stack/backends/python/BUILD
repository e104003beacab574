backend()
