# What `cmake --install` puts where; docs/install.md lists it.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# Names are hidden unless a public header marks them PD_API.
add_library(libpaddock SHARED $<TARGET_OBJECTS:paddock_base> $<TARGET_OBJECTS:paddock_sandbox>)
set_target_properties(libpaddock PROPERTIES
    OUTPUT_NAME paddock EXPORT_NAME paddock VERSION ${PROJECT_VERSION} SOVERSION 0)
target_link_libraries(libpaddock PRIVATE paddock_sandbox)
target_link_options(libpaddock PRIVATE -Wl,--no-undefined)
target_include_directories(libpaddock INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

install(TARGETS paddock)
install(TARGETS libpaddock EXPORT paddock)
install(DIRECTORY include/paddock TYPE INCLUDE)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/paddock)
install(EXPORT paddock NAMESPACE paddock:: FILE paddock-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(paddock-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/paddock-config-version.cmake DESTINATION ${package_folder})

# Relative to the file itself, so that it holds under `cmake --install --prefix`.
file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/paddock.pc.in paddock.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/paddock.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

install(FILES ${manual}/paddock.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${manual}/paddock.bash RENAME paddock
    DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES ${manual}/_paddock DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)

# Laid out as in the checkout, so that the links among them hold. Of the modes there, which depend
# on somebody's umask, only the right to execute is kept.
install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY docs TYPE DOC)
install(DIRECTORY configs TYPE DOC USE_SOURCE_PERMISSIONS
    PATTERN __pycache__ EXCLUDE
    PATTERN paddock-runs EXCLUDE
    REGEX "/configs/agents/[^/]+/bundle$" EXCLUDE)
install(CODE "set(configs [[${CMAKE_INSTALL_DOCDIR}/configs]])")
install(CODE [[
    get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}/" ABSOLUTE)
    cmake_path(ABSOLUTE_PATH configs BASE_DIRECTORY "${prefix}")
    execute_process(COMMAND chmod -R u=rwX,go=rX "$ENV{DESTDIR}${configs}" COMMAND_ERROR_IS_FATAL ANY)
]])

# All that pyproject.toml names, so that pip can install the Python package from here.
set(python_folder ${CMAKE_INSTALL_DATADIR}/paddock/python)
install(FILES pyproject.toml CMakeLists.txt LICENSE DESTINATION ${python_folder})
install(DIRECTORY api/python/paddock DESTINATION ${python_folder}/api/python
    PATTERN __pycache__ EXCLUDE)
install(FILES sandbox/backends/monty/bridge.py DESTINATION ${python_folder}/sandbox/backends/monty)
