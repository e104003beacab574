"""What the files of C and C++ include, call and derive from."""
