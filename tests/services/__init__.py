"""Real servers on free loopback ports, for the tests, the benchmarks and `make services-up`."""
