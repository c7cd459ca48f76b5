set(commands onmt-serve onmt-preprocess onmt-train onmt-translate onmt-model)
# The libraries stay where they were found, so the commands run without any set-up. CMake leaves out
# folders inside the checkout, where a virtual environment with PyTorch often is.
set(library_folders ${TORCH_INSTALL_PREFIX}/lib)
if(NCCL_LIBRARY)
  cmake_path(GET NCCL_LIBRARY PARENT_PATH folder)
  list(APPEND library_folders ${folder})
endif()
set_property(TARGET ${commands} APPEND PROPERTY INSTALL_RPATH ${library_folders})
set_target_properties(${commands} synthetic-corpus PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS ${commands})
install(TARGETS synthetic-corpus DESTINATION ${CMAKE_INSTALL_LIBEXECDIR}/onmt)
install(DIRECTORY config-examples DESTINATION ${CMAKE_INSTALL_DATADIR}/onmt)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES README.md DESTINATION ${CMAKE_INSTALL_DOCDIR})

function(onmt_install_link name target destination component)
  set(link ${PROJECT_BINARY_DIR}/links/${destination}/${name})
  cmake_path(GET link PARENT_PATH folder)
  file(MAKE_DIRECTORY ${folder})
  file(CREATE_LINK ${target} ${link} SYMBOLIC)
  install(FILES ${link} DESTINATION ${destination} COMPONENT ${component} ${ARGN})
endfunction()

set(scripts ${PROJECT_BINARY_DIR}/completions)
add_custom_command(OUTPUT ${scripts}/onmt.bash ${scripts}/_onmt
  COMMAND ${CMAKE_COMMAND} -E make_directory ${scripts}
  COMMAND completions bash > ${scripts}/onmt.bash
  COMMAND completions zsh > ${scripts}/_onmt
  DEPENDS completions)
add_custom_target(installed ALL DEPENDS commands ${scripts}/onmt.bash ${scripts}/_onmt)
install(FILES ${scripts}/_onmt DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
# Bash looks for a file with the command's name.
set(for_bash ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES ${scripts}/onmt.bash DESTINATION ${for_bash})
foreach(command IN LISTS commands)
  onmt_install_link(${command} onmt.bash ${for_bash} Unspecified)
endforeach()

# Only on request, since they would hide an installed OpenNMT-py.
if(NOT ONMT_INSTALL_OPENNMT_NAMES)
  set(only_on_request EXCLUDE_FROM_ALL)
endif()
set(names onmt_server onmt_build_vocab onmt_train onmt_translate onmt_average_models onmt_release_model)
list(APPEND commands onmt-model)
foreach(name command IN ZIP_LISTS names commands)
  onmt_install_link(${name} ${command} ${CMAKE_INSTALL_BINDIR} opennmt-names ${only_on_request})
  onmt_install_link(${name} onmt.bash ${for_bash} opennmt-names ${only_on_request})
endforeach()
