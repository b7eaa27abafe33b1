braze_layer(session USES braze_runtime)
target_include_directories(braze_session PUBLIC ../api/include)
