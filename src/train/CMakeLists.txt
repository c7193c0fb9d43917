hingefit_layer(train
  SOURCES
    auto_recipes.cpp
    checkpoint.cpp
    features.cpp
    fit.cpp
    folds.cpp
    initialization.cpp
    judge.cpp
    lbfgs.cpp
    options.cpp
    polyline.cpp
    recipe.cpp
    sweep.cpp
    train.cpp
    training.cpp
    training_rows.cpp
  USES hingefit_engine hingefit_io hingefit::lbfgs)
