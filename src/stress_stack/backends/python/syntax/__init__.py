"""Reading and editing Python source of any version, without running it."""
