hingefit_layer(inspect SOURCES chart.cpp formula.cpp plot.cpp polyline.cpp USES hingefit_api)
# These have no loop that matters, and much to inline.
set_source_files_properties(chart.cpp formula.cpp plot.cpp PROPERTIES COMPILE_OPTIONS -O0)
