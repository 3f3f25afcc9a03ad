# Link it in place of trimtab_driver.
trimtab_library(simulated_driver SOURCES load_simulated_driver.cpp simulated_driver.cpp PUBLIC trimtab_transport)
