pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8>=10.40)
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)

shardwise_library(shardwise_text FOLDERS . decoding encoding files
  PRIVATE PkgConfig::PCRE2 PkgConfig::UTF8PROC OpenSSL::Crypto nlohmann_json::nlohmann_json)
