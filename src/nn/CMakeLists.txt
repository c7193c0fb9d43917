hingefit_layer(nn
  SOURCES
    architecture.cpp
    encoder.cpp
    encoding_settings.cpp
    initialization.cpp
    parameter_groups.cpp
    schedule.cpp
  USES hingefit_support)
