braze_layer(runtime USES braze_ir PRIVATE braze_interpreter Threads::Threads ${CMAKE_DL_LIBS})
