"""What bench/gpu.sh runs. All but `timings` need only the standard library."""
