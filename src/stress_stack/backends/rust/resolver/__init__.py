"""What Rust's files import, call and implement."""
