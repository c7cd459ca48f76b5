# onmt-serve's library. The files of its page become string constants in serve_assets.h.

find_path(HTTPLIB_INCLUDE_DIR httplib.h REQUIRED)

file(GLOB assets CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/onmt/serve/page/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${assets})
set(constants "")
foreach(asset IN LISTS assets)
  cmake_path(GET asset FILENAME name)
  string(MAKE_C_IDENTIFIER ${name} name)
  file(READ ${asset} text)
  string(APPEND constants "inline constexpr char ${name}[] = R\"asset(${text})asset\";\n")
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/serve_assets.h @ONLY
  CONTENT "#pragma once\nnamespace onmt::assets {\n@constants@}\n")

add_library(onmt_serve STATIC ${serve_sources})
target_link_libraries(onmt_serve PUBLIC onmt_neural PRIVATE OpenMP::OpenMP_CXX yaml-cpp::yaml-cpp)
target_include_directories(onmt_serve SYSTEM PRIVATE ${HTTPLIB_INCLUDE_DIR} ${PROJECT_BINARY_DIR}/generated)
onmt_join_units(onmt_serve)
# The library's header is large, and brings the system's socket macros.
set_source_files_properties(onmt/serve/http_server.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
