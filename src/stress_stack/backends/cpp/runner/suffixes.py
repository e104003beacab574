"""What C and C++ files end in."""

UNITS = (".c", ".cc", ".cpp", ".cxx", ".c++")
SUFFIXES = (*UNITS, ".h", ".hh", ".hpp", ".hxx", ".h++", ".inl", ".ipp", ".tpp")
