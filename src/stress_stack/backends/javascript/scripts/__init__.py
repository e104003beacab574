"""The scripts that resolve a lock and install it. Some go into the project layer instead."""
