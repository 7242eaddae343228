# The models do not depend on how the library is compiled, so one build checks them.
if(HETCOMM_SANITIZE OR CMAKE_CROSSCOMPILING)
  return()
endif()
foreach(model litmus ring topic withdrawal)
  add_test(NAME model.${model} COMMAND /usr/bin/python3 ${CMAKE_CURRENT_SOURCE_DIR}/model_test.py ${model})
  set_tests_properties(model.${model} PROPERTIES TIMEOUT 300)
endforeach()
