# How sources become translation units. Most of a file's compile time goes into the headers of
# LibTorch, JSON and the standard library, and into the templates that they instantiate. So the files
# of a module, such as data or onmt/train, are compiled several at a time, and those headers are
# precompiled. File-local names must therefore be unique within a module.

# With more, an edit to one file would take over a minute to rebuild.
set(ONMT_FILES_PER_UNIT 8)

set(ONMT_COMMON_HEADERS
  <algorithm> <array> <chrono> <cmath> <deque> <filesystem> <functional> <map> <memory> <mutex>
  <numeric> <optional> <ranges> <set> <span> <string> <thread> <unordered_map> <vector>
  <fmt/format.h> <fmt/ranges.h> <nlohmann/json.hpp>)

# Sets `variable` to the sources under the given folders, without those that need an optional
# library or stand in for one; these are added by name.
function(onmt_find_sources variable)
  list(TRANSFORM ARGN APPEND "/*.cpp")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${ARGN})
  list(FILTER sources EXCLUDE REGEX "/(cuda|mpi)/|/no_[^/]*$")
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# onmt_join_units(TARGET [HEADER...]) groups the target's sources by module into unity units of
# about equally many files, and precompiles the headers, if any are given.
function(onmt_join_units target)
  if(NOT ONMT_UNITY_BUILD)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  if(ARGN)
    target_precompile_headers(${target} PRIVATE ${ARGN})
  endif()

  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    # A Highway source includes itself once for each instruction set, so it is compiled alone.
    file(STRINGS ${source} is_highway REGEX "^#include <hwy/foreach_target.h>")
    if(is_highway)
      set_property(SOURCE ${source} PROPERTY SKIP_PRECOMPILE_HEADERS ON)
      continue()
    endif()
    # The linker takes a unit whole. These two folders are modules of their own, so that a command
    # gets neither MPI nor the importers' libraries from a neighbour that it needs.
    string(REGEX MATCH "^(.*onmt/)?(runtime/distributed|formats/checkpoint|[^/]+)/" module ${source})
    string(MAKE_C_IDENTIFIER "${module}" module)
    list(APPEND modules ${module})
    list(APPEND sources_of_${module} ${source})
  endforeach()

  list(REMOVE_DUPLICATES modules)
  foreach(module IN LISTS modules)
    list(LENGTH sources_of_${module} count)
    math(EXPR units "(${count} + ${ONMT_FILES_PER_UNIT} - 1) / ${ONMT_FILES_PER_UNIT}")
    set(index 0)
    foreach(source IN LISTS sources_of_${module})
      math(EXPR unit "${index} * ${units} / ${count}")
      set_property(SOURCE ${source} PROPERTY UNITY_GROUP ${module}${unit})
      math(EXPR index "${index} + 1")
    endforeach()
  endforeach()
endfunction()

# Without this, ccache cannot cache a unit that uses a precompiled header.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fpch-preprocess>)
