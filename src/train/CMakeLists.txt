hingefit_layer(train
  SOURCES fit.cpp initialization.cpp recipe.cpp train.cpp training_rows.cpp
  USES hingefit_engine)
