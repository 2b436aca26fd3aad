add_subdirectory(wire)
add_subdirectory(collectives)
