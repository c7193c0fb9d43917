hingefit_layer(core SOURCES
  architecture.cpp
  row_source.cpp
  schedule.cpp)
