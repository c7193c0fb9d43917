hingefit_layer(nn
  SOURCES
    architecture.cpp
    initialization.cpp
    parameter_groups.cpp
    schedule.cpp
  USES hingefit_support)
