"""What tests and benchmarks both use: stand-ins, scripted scenes, real servers and faults."""
