trimtab_library(core
  SOURCES catalogue.cpp files.cpp problem.cpp settings.cpp task.cpp text.cpp
  PUBLIC fmt::fmt)
target_compile_definitions(trimtab_core PUBLIC TRIMTAB_VERSION="${PROJECT_VERSION}")
