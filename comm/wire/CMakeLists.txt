pkg_check_modules(ZeroMQ REQUIRED IMPORTED_TARGET GLOBAL libzmq>=4.3)

shardwise_library(shardwise_wire FOLDERS . PUBLIC PkgConfig::ZeroMQ cereal::cereal)
