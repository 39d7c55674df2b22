"""Running it all as processes: the supervisor, its workers, and links to other machines."""
