# How the project's own targets are built. None of it reaches a program that links the library.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ${PROJECT_IS_TOP_LEVEL})

add_library(hingefit_warnings INTERFACE)
# Options are structs with defaults, so a designated initialiser is meant to leave fields out.
set(hingefit_warnings -Wall -Wextra -Wshadow -Wno-missing-field-initializers $<$<BOOL:${HINGEFIT_WERROR}>:-Werror>)
# Clang warns of libstdc++ 12's own stable_sort.
list(APPEND hingefit_warnings $<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)
# GCC 13 takes any reference from a function that was given a temporary for a dangling one.
list(APPEND hingefit_warnings
  $<$<AND:$<CXX_COMPILER_ID:GNU>,$<VERSION_GREATER_EQUAL:$<CXX_COMPILER_VERSION>,13>>:-Wno-dangling-reference>)
target_compile_options(hingefit_warnings INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:${hingefit_warnings}>")

add_library(hingefit_internal INTERFACE)
target_include_directories(hingefit_internal INTERFACE
  ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR})
target_link_libraries(hingefit_internal INTERFACE hingefit_warnings fmt::fmt)

# hingefit_layer(NAME SOURCES file... [USES library...]) defines the archive hingefit_NAME. A layer links only
# the layers below it, and a test links only the layers that it tests.
function(hingefit_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "SOURCES;USES")
  add_library(hingefit_${name} STATIC ${layer_SOURCES})
  target_link_libraries(hingefit_${name} PUBLIC hingefit_internal ${layer_USES})
  set_property(GLOBAL APPEND PROPERTY HINGEFIT_LAYERS hingefit_${name})
endfunction()
