"""Past one machine: learning on a server that the cameras send episodes to, and fleets on Ray."""
