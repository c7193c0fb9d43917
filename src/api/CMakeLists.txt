hingefit_layer(api
  SOURCES evaluate.cpp model_files.cpp predict.cpp synthetic.cpp
  USES hingefit_io hingefit_engine)
