add_subdirectory(wire)
add_subdirectory(client)
add_subdirectory(collectives)
