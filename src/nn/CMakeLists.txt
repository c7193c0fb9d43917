hingefit_layer(nn
  SOURCES
    architecture.cpp
    schedule.cpp
  USES hingefit_support)
