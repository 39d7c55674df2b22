"""Past one machine: learning on a server that the cameras send keyframes to, and fleets on Ray."""
