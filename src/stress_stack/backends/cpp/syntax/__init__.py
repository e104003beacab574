"""Reading and editing C and C++."""
