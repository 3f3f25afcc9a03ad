include(Testing)
