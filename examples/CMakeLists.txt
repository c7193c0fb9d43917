# A project of its own: cmake -S examples -B build-examples -DCMAKE_PREFIX_PATH=WHERE_HINGEFIT_IS_INSTALLED
cmake_minimum_required(VERSION 3.25)
project(hingefit_examples LANGUAGES CXX)

find_package(hingefit REQUIRED)

foreach(name surrogate stream)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE hingefit::hingefit)
endforeach()
