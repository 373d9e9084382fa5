"""The parts of bench_soak.py. A check is an `assert`, whose failure is a fault of the soak."""
