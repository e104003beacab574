"""Reading and editing Rust."""
