target_sources(cuda_card_tests PRIVATE geometry_test.cpp plan_test.cpp precision_test.cpp)
